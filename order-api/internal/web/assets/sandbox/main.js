// The sandbox's pay page, which stands in for a provider's in demo mode.
import { address, call, idInPath, on, onThisHost } from "../lib/api.js";
import { app, fill, h, safeLink } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { say } from "../lib/language.js";
import { persist } from "../lib/live.js";
import { badge, brand, button, empty, facts, failure, loading, notice } from "../lib/parts.js";

const path = `sandbox/buyer/${idInPath}`;
const card = h("section.card.stack", loading());

document.title = say("Sandbox payment", "沙盒支付");
fill(app, h("main.narrow.stack", h("div.spread", brand("", say("Sandbox", "沙盒")), badge("warn", say("No real money", "不涉及真实资金"))), card));
load();

async function load() {
  try {
    const payment = await persist(() => call("GET", path), showFailure).catch(on([404]));
    card.dataset.state = payment?.state ?? "unknown";
    fill(card, payment ? view(payment) : forgotten());
  } catch (error) {
    showFailure(error);
  }
}

function showFailure(error) {
  fill(card, failure(error, load));
}

function forgotten() {
  const order = new URLSearchParams(location.search).get("order");
  return empty("search", say("There is no such payment", "找不到这笔支付"),
    h("p", say("The sandbox forgets its payments when Lapse restarts. You can start another.", "Lapse 重启后，沙盒中的支付记录会被清空。您可以重新发起支付。")),
    order ? wayBack(address(`checkout/${encodeURIComponent(order)}?returned`), ".primary") : h("a.button", { href: address("") }, say("Back to the shop", "返回商店")));
}

function wayBack(href, style) {
  return h(`a.button${style}`, { href, "data-action": "return" }, say("Back to the order", "返回订单"));
}

function view(payment) {
  const amount = money(payment.amount, payment.currency);
  return [
    h("div.bill", payment.description !== payment.order_id && h("p.muted", payment.description), h("h1", amount)),
    facts([say("Order", "订单"), h("code", payment.order_id)]),
    payment.state === "open" ? choices(amount) : result(payment),
    safeLink(payment.return_url) && wayBack(onThisHost(payment.return_url), ".quiet"),
  ];
}

function choices(amount) {
  return [
    button("pay", say(`Pay ${amount}`, `支付 ${amount}`), () => pay(false), ".primary.large"),
    h("div.experiment",
      button("pay-unheard", say("Pay, and lose the callback", "支付，但丢失回调"), () => pay(true)),
      h("small", say("The sandbox takes the money and does not tell Lapse. Lapse finds out by asking: when you come back, and at the latest before it closes the order.",
        "沙盒收款后不通知 Lapse。Lapse 会在您返回时主动查询，最迟在关闭订单前发现这笔付款。"))),
  ];
}

function result({ state, amount_refunded: refunded, currency }) {
  if (refunded > 0) return notice("info", say(`${money(refunded, currency)} of this payment was refunded.`, `这笔支付已退款 ${money(refunded, currency)}。`));
  if (state === "paid") return notice("good", say("This payment is complete.", "这笔支付已完成。"));
  return notice("warn", say("This payment is closed, and can no longer be paid.", "这笔支付已关闭，无法再付款。"));
}

async function pay(loseCallback) {
  const paid = await call("POST", `${path}/pay`, { body: { lose_callback: loseCallback } }).catch(on([404, 409]));
  if (safeLink(paid?.return_url)) location.replace(onThisHost(paid.return_url));
  else await load();
}
