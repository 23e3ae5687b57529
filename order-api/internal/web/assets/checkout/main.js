// The checkout page. The token in the address's fragment opens one order, and the browser sends it to no other site.
import { address, call, idInPath } from "../lib/api.js";
import { ticking, timeLeft } from "../lib/clock.js";
import { ask } from "../lib/dialog.js";
import { app, fill, h } from "../lib/dom.js";
import { clockFace, dateTime, money } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { say } from "../lib/language.js";
import { follow } from "../lib/live.js";
import { button, facts, failure, isDemo, loading, notice, providerName, receipt } from "../lib/parts.js";
import { recall, remember } from "../lib/storage.js";
import { brokenLink, outcomeOf, refundNotices, timeIsUp } from "./outcome.js";
import { paymentPanel } from "./payment.js";

// A provider that sends the buyer back may drop the fragment, or add its own parameters to it.
const tokenInLink = /^#([\w.~-]+)/.exec(location.hash)?.[1];
const token = tokenInLink ? remember(idInPath, tokenInLink) : recall(idInPath);

const connection = h("div");
const headline = h("section.card.headline", { "aria-live": "polite" }, loading());
const refunds = h("div.stack");
const payment = h("div");
const summary = h("div");
const footer = h("div.footer");
let order, live, panel;

document.title = say("Checkout", "收银台");
fill(app, h("main.narrow.stack", { tabindex: -1 },
  isDemo && h("a.row.back", { href: address("") }, icon("back"), say("Back to the shop", "返回商店")),
  connection, headline, refunds, payment, summary, footer));
addEventListener("hashchange", () => location.reload());

if (token) live = follow(idInPath, { token, onOrder: show, onError: showError });
else showOutcome(brokenLink);

function show(latest) {
  order = latest;
  fill(refunds, refundNotices(order));
  fill(summary, summaryCard());
  if (order.status !== "unpaid") return showOutcome(outcomeOf(order));
  if (timeLeft(order) === 0) return showOutcome(timeIsUp);

  document.title = say("Checkout", "收银台");
  headline.dataset.state = "unpaid";
  fill(headline, h("h1", h("small", say("Amount to pay", "应付金额")), h("span.amount", money(order.amount, order.currency))), deadline());
  panel ??= paymentPanel({ token, refresh: live.read });
  panel.show(order);
  if (!panel.element.isConnected) fill(payment, panel.element);
  fill(footer, button("cancel", say("Cancel order", "取消订单"), confirmCancel, ".quiet"));
}

function deadline() {
  const face = h("span.countdown", { role: "timer", "aria-live": "off" });
  const element = h("div.deadline",
    h("div.spread", h("span.row", icon("clock"), say("Time left to pay", "剩余支付时间")), face), h("div.track", h("span")));
  const whole = Date.parse(order.expires_at) - Date.parse(order.created_at);
  return ticking(element, order, (left) => {
    face.textContent = clockFace(left);
    element.style.setProperty("--left", Math.min(1, left / whole));
    if (left === 0 && element.isConnected) showOutcome(timeIsUp);
  });
}

function showOutcome({ state, tone, symbol, title, text }) {
  document.title = title;
  document.querySelector("dialog")?.close();
  headline.dataset.state = state;
  fill(headline, h("div.outcome", h(`span.emblem.${tone}`, symbol ? icon(symbol) : h("span.spinner")), h("h1", title), h("p.muted", text)));
  fill(payment);
  fill(footer);
}

function showError(error) {
  if ([401, 403, 404].includes(error?.status)) showOutcome(brokenLink);
  else if (error && !order) fill(headline, failure(error, live.read));
  else fill(connection, error && notice("warn", say("The connection is lost. Trying again…", "连接已断开，正在重试…")));
}

function summaryCard() {
  const paid = order.payments.find(({ status }) => status === "paid");
  return h("section.card.stack",
    h("h2", say("Your order", "订单详情")),
    order.description && h("p.muted", order.description),
    receipt(order),
    facts(
      [say("Order number", "订单号"), h("code", order.reference || order.id)],
      [say("Pay by", "支付截止"), order.status === "unpaid" && dateTime(order.expires_at)],
      [say("Paid", "支付时间"), order.paid_at && dateTime(order.paid_at)],
      [say("Paid with", "支付方式"), paid && paid.provider !== "external" && providerName(paid.provider)],
      [say("Transaction", "交易单号"), paid?.reference && h("code", paid.reference)],
      [say("Closed", "关闭时间"), order.closed_at && dateTime(order.closed_at)]));
}

function confirmCancel() {
  ask({
    title: say("Cancel this order?", "要取消订单吗？"),
    text: say("It will no longer be held for you, and cannot be paid afterwards.", "取消后将不再为您保留，也无法再支付。"),
    dismiss: say("Keep it", "暂不取消"),
    confirm: say("Cancel order", "取消订单"),
    danger: true,
    submit: async () => live.accept(await call("POST", `v1/orders/${order.id}/cancel`, { token })),
  });
}
