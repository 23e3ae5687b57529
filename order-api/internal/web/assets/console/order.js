import { countdown } from "../lib/clock.js";
import { fill, h } from "../lib/dom.js";
import { count, dateTime, money, span } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { say } from "../lib/language.js";
import { follow, persist } from "../lib/live.js";
import { badge, empty, facts, failure, loading, notice, providerName, receipt, statusBadge } from "../lib/parts.js";
import { actionsFor } from "./actions.js";
import { concernBadge, concernsOf } from "./concerns.js";
import { productLink } from "./product-forms.js";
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
  const live = follow(encodeURIComponent(id), { signal, onOrder: show, onError: showError });
  let shown;

  function show(order) {
    if (shown && shown.needs_attention !== order.needs_attention) onChange();
    shown = order;
    document.title = `${order.reference || order.id} · Lapse`;
    const actions = actionsFor(order, live);
    fill(content,
      h("div.row.heading", h("h1", order.reference || h("code", order.id)), statusBadge(order), order.status === "unpaid" && countdown(order)),
      verdictCard(order, actions),
      h("div.columns",
        h("div.stack", card(say("Timeline", "时间线"), history), paymentsCard(order, actions), refundsCard(order)),
        h("div.stack", detailsCard(order), itemsCard(order), notesCard(order))));
    showHistory();
  }

  async function showHistory() {
    const order = shown;
    const outdated = () => signal.aborted || order !== shown;
    const view = await persist(() => outdated() || loadEvents(order.id).then(timeline), (error) => fill(history, notice("bad", error.message)))
      .catch((error) => failure(error, showHistory));
    if (!outdated()) fill(history, view);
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
    actions.forOrder.length > 0 && h("div.row", actions.forOrder),
    concernsOf(order).map((entry) => h("div.concern", { "data-id": entry.id, "data-concern": entry.kind },
      h("div.row", concernBadge(entry), h("strong.figure", money(entry.amount, entry.currency)), h("small", dateTime(entry.since))),
      h("p", entry.advice),
      // These quote the provider. The others' detail says in English what the advice says.
      ["refund_failed", "refund_stuck", "payment_unsettled"].includes(entry.kind) && h("code.muted", entry.detail),
      h("div.row", actions.forConcern(entry)))));
}

function itemsCard(order) {
  return card(say("Items", "商品"),
    order.description && h("p.muted", order.description),
    receipt(order, (item) => h("a", { href: productLink(item.sku) }, item.name)),
    facts([say("Refunded", "已退款"), order.amount_refunded > 0 && money(-order.amount_refunded, order.currency)]));
}

function detailsCard(order) {
  const when = (instant) => instant && dateTime(instant);
  return card(say("Details", "详情"), facts(
    [say("Id", "订单号"), h("code", order.id)],
    [say("Reference", "商户单号"), order.reference],
    [say("Customer", "客户"), order.customer_id && h("a", { href: searchLink(order.customer_id) }, order.customer_id)],
    [say("Email", "邮箱"), order.customer_email],
    [say("Created", "创建时间"), when(order.created_at)],
    [say("Waited in line", "排队时长"), order.offered_at && span(Date.parse(order.offered_at) - Date.parse(order.created_at))],
    [order.status === "waiting" ? say("Waits until", "等候至") : say("Deadline", "截止时间"), when(order.expires_at)],
    [say("Paid", "支付时间"), when(order.paid_at)],
    [say("Closed", "关闭时间"), when(order.closed_at)],
    [say("Completes by itself", "自动完成时间"), order.status === "paid" && when(order.completes_at)],
    [say("Completed", "完成时间"), when(order.completed_at)]));
}

function paymentsCard({ payments }, actions) {
  return card(say("Payments", "支付记录"),
    payments.length === 0 && h("p.muted", say("No payment was started.", "未发起过支付。")),
    payments.map((payment) => h("div.payment", { "data-id": payment.id },
      h("div.spread",
        h("span.row", h("strong", providerName(payment.provider)), paymentBadge(payment)),
        h("strong.figure", money(payment.amount, payment.currency))),
      facts(
        [say("Transaction number", "交易单号"), payment.reference && h("code", payment.reference)],
        [say("Payment id", "支付单号"), h("code", payment.id)],
        [say("Method", "方式"), payment.method && h("code", payment.method)],
        [say("Started", "发起时间"), dateTime(payment.created_at)]),
      h("div.row", actions.forPayment(payment)))));
}

function refundBadge({ status, abandoned }) {
  if (abandoned) return badge("plain", say("Given up", "已放弃"));
  return paymentBadge({ status: { pending: "refunding", succeeded: "refunded", failed: "refund_failed" }[status] });
}

function refundsCard({ refunds, items }) {
  const unitsOf = ({ sku, quantity }) => `${count(quantity)} × ${items.find((item) => item.sku === sku)?.name ?? sku}`;
  return refunds.length > 0 && card(say("Refunds", "退款记录"), refunds.map((refund) => h("div.payment.refund",
    h("div.spread",
      h("span.row", refund.amount > 0 && refundBadge(refund), refund.restock && badge("plain", say("Restocked", "已恢复库存")),
        refund.external && badge("plain", say("Outside Lapse", "外部退款"))),
      h("strong.figure", money(refund.amount, refund.currency))),
    facts(
      [say("Items", "商品"), refund.items?.map(unitsOf).join(say(", ", "、"))],
      [say("Reason", "原因"), refund.reason],
      [say("The provider says", "渠道答复"), refund.failure],
      [say("Refund number", "退款单号"), h("code", refund.reference || refund.id)],
      [say("Started", "发起时间"), dateTime(refund.created_at)]))));
}

function notesCard({ metadata, reminders = [] }) {
  const timing = ({ at, after, before }) => (at ? dateTime(at)
    : after ? say(`${span(after * 1e3)} after the hold began`, `开始占用后 ${span(after * 1e3)}`)
    : say(`${span(before * 1e3)} before the deadline`, `截止前 ${span(before * 1e3)}`));
  return [
    reminders.length > 0 && card(say("Reminders", "提醒"), h("ul", reminders.map((reminder) => h("li.spread", reminder.name, h("small", timing(reminder)))))),
    metadata && card(say("Metadata", "元数据"), h("pre", JSON.stringify(metadata, null, 2))),
  ];
}
