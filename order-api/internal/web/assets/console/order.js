import { countdown } from "../lib/clock.js";
import { fill, h } from "../lib/dom.js";
import { dateTime, money, span } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { say } from "../lib/language.js";
import { follow } from "../lib/live.js";
import { empty, facts, failure, loading, notice, providerName, receipt, statusBadge } from "../lib/parts.js";
import { actionsFor } from "./actions.js";
import { searchLink } from "./search.js";
import { noticeSignOut } from "./session.js";
import { paymentBadge } from "./table.js";
import { loadEvents, timeline } from "./timeline.js";
import { verdictOf } from "./verdict.js";

const card = (title, ...content) => h("section.card.stack", h("h2", title), content);

export function orderView({ id, signal, onChange }) {
  const trouble = h("div");
  const content = h("div.stack", loading());
  const history = h("div", loading());
  const live = follow(id, { signal, onOrder: show, onError: showError });
  let shown;

  function show(order) {
    if (shown && shown.needs_attention !== order.needs_attention) onChange();
    shown = order;
    document.title = `${order.reference || order.id} · Lapse`;
    fill(content,
      h("div.row.heading", h("h1", order.reference || order.id), statusBadge(order), order.status === "unpaid" && countdown(order)),
      verdictCard(order, actionsFor(order, live.accept)),
      h("div.columns",
        h("div.stack", card(say("Timeline", "时间线"), history), paymentsCard(order)),
        h("div.stack", detailsCard(order), card(say("Items", "商品"), order.description && h("p.muted", order.description), receipt(order)), notesCard(order))));
    showHistory();
  }

  async function showHistory() {
    const order = shown;
    const view = await loadEvents(id).then(timeline, (error) => failure(error, showHistory));
    if (order === shown) fill(history, view);
  }

  function showError(error) {
    noticeSignOut(error);
    if (error?.status === 404) fill(content, h("div.card", empty("search", say("There is no such order", "找不到该订单"))));
    else if (error && !shown) fill(content, h("div.card", failure(error, live.read)));
    else fill(trouble, error && notice("bad", error.message));
  }

  return [trouble, content];
}

function verdictCard(order, actions) {
  const { kind, tone, symbol, title, story, advice } = verdictOf(order);
  return h(`section.card.verdict.${tone}`, { "data-verdict": kind },
    h("span.emblem", icon(symbol)),
    h("div", h("h2", title), h("p", story), advice && h("p.muted", advice)),
    actions.length > 0 && h("div.row", actions));
}

function detailsCard(order) {
  const when = (instant) => instant && dateTime(instant);
  return card(say("Details", "详情"), facts(
    [say("Id", "订单号"), h("code", order.id)],
    [say("Reference", "商户单号"), order.reference],
    [say("Customer", "客户"), order.customer_id && h("a", { href: searchLink(order.customer_id) }, order.customer_id)],
    [say("Created", "创建时间"), when(order.created_at)],
    [say("Deadline", "截止时间"), when(order.expires_at)],
    [say("Paid", "支付时间"), when(order.paid_at)],
    [say("Closed", "关闭时间"), when(order.closed_at)],
    [say("Completed", "完成时间"), when(order.completed_at)]));
}

function paymentsCard({ payments }) {
  return card(say("Payments", "支付记录"),
    payments.length === 0 && h("p.muted", say("No payment was started.", "未发起过支付。")),
    payments.map((payment) => h("div.payment",
      h("div.spread",
        h("span.row", h("strong", providerName(payment.provider)), paymentBadge(payment)),
        h("strong.figure", money(payment.amount, payment.currency))),
      facts(
        [say("Transaction number", "交易单号"), payment.reference && h("code", payment.reference)],
        [say("Payment id", "支付单号"), h("code", payment.id)],
        [say("Method", "方式"), payment.method],
        [say("Started", "发起时间"), dateTime(payment.created_at)]))));
}

function notesCard({ metadata, reminders = [] }) {
  const timing = ({ after, before }) => (after
    ? say(`${span(after * 1e3)} after creation`, `创建后 ${span(after * 1e3)}`)
    : say(`${span(before * 1e3)} before the deadline`, `截止前 ${span(before * 1e3)}`));
  return [
    reminders.length > 0 && card(say("Reminders", "提醒"), h("ul", reminders.map((reminder) => h("li.spread", reminder.name, h("small", timing(reminder)))))),
    metadata && card(say("Metadata", "元数据"), h("pre", JSON.stringify(metadata, null, 2))),
  ];
}
