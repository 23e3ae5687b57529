import { ask, field } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { dateTime } from "../lib/format.js";
import { say } from "../lib/language.js";
import { button, toast } from "../lib/parts.js";
import { api } from "./session.js";

const maxMinutes = 90 * 24 * 60;

/** The buttons for what the order's state allows. Each passes the API's answer to onOrder. */
export function actionsFor(order, onOrder) {
  async function act(action, body) {
    const answer = await api("POST", `v1/orders/${order.id}/${action}`, { body });
    onOrder(answer);
    return answer;
  }
  const unpaid = order.status === "unpaid";
  const askable = order.payments.some(({ status }) => ["open", "closed", "refunding", "refund_failed"].includes(status));
  return [
    askable && button("reconcile", order.needs_attention ? say("Retry the refund", "重试退款") : say("Ask the provider", "向渠道查询"),
      () => reconcile(order, act), ".primary"),
    unpaid && button("extend", say("Extend", "延长时限"), () => extend(order, act)),
    unpaid && button("mark-paid", say("Mark as paid", "标记为已支付"), () => markPaid(act)),
    unpaid && button("cancel", say("Cancel order", "取消订单"), () => cancel(act)),
    order.status === "paid" && button("complete", say("Mark as completed", "标记为已完成"), () => complete(act)),
    unpaid && h("a.button", { href: order.checkout_url, target: "_blank" }, say("Checkout page", "打开收银台")),
  ].filter(Boolean);
}

async function reconcile(before, act) {
  const after = await act("reconcile");
  const statuses = (order) => order.payments.map(({ status }) => status).join();
  if (after.needs_attention) toast("bad", say("The refund failed.", "退款失败。"));
  else if (statuses(after) === statuses(before)) toast("good", say("Asked. The provider reported nothing new.", "已查询，支付渠道没有新的结果。"));
  else toast("good", say("Asked. The order is updated.", "已查询，订单已更新。"));
}

function extend(order, act) {
  const deadline = dateTime(order.expires_at);
  ask({
    title: say("Extend the deadline", "延长支付时限"),
    text: say(`The deadline is now ${deadline}.`, `当前截止时间为 ${deadline}。`),
    fields: field(say("Minutes to add", "延长的分钟数"), { name: "minutes", type: "number", min: 1, max: maxMinutes, value: 15, required: true }),
    confirm: say("Extend", "延长"),
    // An instant, and not a span, so that sending it twice extends once.
    submit: ({ minutes }) => act("extend", { expires_at: new Date(Date.parse(order.expires_at) + minutes * 60e3).toISOString() }),
  });
}

function markPaid(act) {
  ask({
    title: say("Mark as paid", "标记为已支付"),
    text: say("For money that you took outside Lapse, such as a bank transfer. It cannot be undone.", "用于在 Lapse 之外收到的款项，如银行转账。此操作无法撤销。"),
    fields: field(say("Transaction number", "交易单号"), { name: "reference", required: true, maxlength: 128 }),
    confirm: say("Mark as paid", "标记为已支付"),
    submit: ({ reference }) => act("mark-paid", { reference: reference.trim() }),
  });
}

function cancel(act) {
  ask({
    title: say("Cancel this order?", "要取消订单吗？"),
    text: say("Its stock is released, and it cannot be reopened. If a payment is open, the provider is asked first.",
      "取消后将释放库存，且无法恢复。如有未完成的支付，会先向渠道查询。"),
    confirm: say("Cancel order", "取消订单"),
    danger: true,
    submit: () => act("cancel"),
  });
}

function complete(act) {
  ask({
    title: say("Mark as completed?", "要标记为已完成吗？"),
    text: say("This records that the order is fulfilled. It cannot be undone.", "表示订单已履约。此操作无法撤销。"),
    confirm: say("Mark as completed", "标记为已完成"),
    submit: () => act("complete"),
  });
}
