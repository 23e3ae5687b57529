// Says in plain words what became of an order and of the customer's money, and what to do about it.
import { dateTime, money, span } from "../lib/format.js";
import { say, sentences } from "../lib/language.js";
import { providerName } from "../lib/parts.js";

/** The payments that took money and did not pay for the order, the most pressing first. */
export const straysOf = (order) =>
  ["refund_failed", "late", "refunding", "refunded"].flatMap((status) => order.payments.filter((payment) => payment.status === status));

/** Returns { kind, tone, symbol, title, story, advice }. */
export function verdictOf(order) {
  const strays = straysOf(order);
  const story = sentences(orderStory(order), ...strays.map((payment) => strayStory(order, payment)));
  return { story, ...(strays.length > 0 ? strayVerdict(order, strays[0]) : orderVerdict(order)) };
}

function orderStory(order) {
  const paid = order.payments.find(({ status }) => status === "paid");
  if (paid) {
    const [amount, when, provider] = [money(paid.amount, paid.currency), dateTime(order.paid_at), providerName(paid.provider)];
    return paid.provider === "external"
      ? say(`It was marked as paid, for ${amount}, on ${when}.`, `订单于 ${when} 被标记为已支付，金额 ${amount}。`)
      : say(`${provider} confirmed ${amount} on ${when}.`, `${provider}于 ${when} 确认收款 ${amount}。`);
  }
  const deadline = dateTime(order.expires_at);
  if (order.status === "unpaid") return say(`The order can be paid until ${deadline}.`, `订单可在 ${deadline} 前支付。`);
  const cause = order.close_reason === "cancelled"
    ? say("The order was cancelled.", "订单已被取消。")
    : say(`No payment was confirmed by the deadline, ${deadline}.`, `订单在截止时间 ${deadline} 前未确认收款。`);
  const released = order.status === "closed" && order.items.length > 0 && say("The stock was released.", "库存已释放。");
  return sentences(cause, released);
}

function strayStory(order, payment) {
  const amount = money(payment.amount, payment.currency);
  const source = payment.provider === "external" ? say("The shop", "商家") : providerName(payment.provider);
  if (payment.refund_reason === "wrong_amount") {
    const due = money(order.amount, order.currency);
    return say(`${source} reported a payment of ${amount}, but the order is for ${due}.`, `${source}报告收款 ${amount}，但订单金额为 ${due}。`);
  }
  if (payment.refund_reason === "second_payment") return say(`${source} reported a second payment, of ${amount}.`, `${source}报告了一笔重复付款 ${amount}。`);
  const delay = span(Math.max(0, Date.parse(payment.paid_at) - Date.parse(order.closed_at)));
  return say(`${source} reported a payment of ${amount} after the order had closed (${delay} later).`, `订单关闭 ${delay}后，${source}才报告收款 ${amount}。`);
}

function strayVerdict(order, payment) {
  const amount = money(payment.amount, payment.currency);
  const lead = order.paid_at ? say("The order is paid, and an extra", "订单已支付，多付的 ")
    : payment.refund_reason === "wrong_amount" ? say("The customer paid the wrong amount, and", "客户付款金额不符，")
    : say("The customer paid, and", "客户已付款，");
  return {
    kind: payment.status,
    ...{
      refund_failed: {
        tone: "bad", symbol: "alert",
        title: say(`The customer is owed ${amount}: the refund failed`, `退款失败，仍需退还客户 ${amount}`),
        advice: say("Look for the cause in your account at the provider, such as a low balance. Then choose “Retry the refund”.",
          "请到支付渠道的商户后台查明原因（如余额不足），然后点击“重试退款”。"),
      },
      late: {
        tone: "bad", symbol: "alert",
        title: say(`The customer paid too late: refund ${amount} yourself`, `客户逾期付款，请自行退还 ${amount}`),
        advice: say("The money was taken outside Lapse, so Lapse can neither refund it nor see whether you have.", "这笔款项不经 Lapse 收取，Lapse 无法退款，也无法得知您是否已退款。"),
      },
      refunding: {
        tone: "info", symbol: "refund",
        title: say(`${lead} ${amount} is being refunded`, `${lead}${amount} 正在退回`),
        advice: say("There is nothing to do. Lapse follows the refund until the provider confirms it.", "无需处理。Lapse 会持续跟进，直到支付渠道确认退款。"),
      },
      refunded: {
        tone: "info", symbol: "refund",
        title: say(`${lead} ${amount} was refunded`, `${lead}${amount} 已退回`),
        advice: say("Tell the customer that the money goes back the way it came. A bank may take some days to show it.", "请告知客户款项已原路退回，银行入账可能需要几天。"),
      },
    }[payment.status],
  };
}

function orderVerdict(order) {
  const open = order.payments.some(({ status }) => status === "open");
  const askAgain = say("If the customer says they paid, choose “Ask the provider”.", "如客户称已付款，请点击“向渠道查询”。");
  const refundsItself = say("Money that turns up is refunded automatically.", "一旦查到款项，将自动退款。");
  switch (order.status) {
    case "paid":
      return { kind: "paid", tone: "good", symbol: "check", title: say("The order is paid", "订单已支付") };
    case "completed":
      return { kind: "completed", tone: "good", symbol: "check", title: say("The order is paid and completed", "订单已支付并完成") };
    case "unpaid":
      return open
        ? { kind: "paying", tone: "warn", symbol: "clock", title: say("A payment was started, and is not confirmed yet", "客户已发起支付，尚未确认到账"), advice: askAgain }
        : { kind: "unpaid", tone: "warn", symbol: "clock", title: say("Waiting for the customer to pay", "等待客户付款") };
    case "closing":
      return {
        kind: "closing", tone: "info", symbol: "clock", title: say("Waiting for the provider's answer", "正在等待支付渠道答复"),
        advice: say("If the provider took the money, the order becomes paid. If not, it closes.", "若渠道已收款，订单将变为已支付；否则订单将关闭。"),
      };
  }
  if (open) {
    return {
      kind: "unconfirmed", tone: "warn", symbol: "alert", title: say("Closed, with a payment that the provider has not settled", "订单已关闭，但有一笔支付尚无最终结果"),
      advice: sentences(say("Lapse keeps asking about it.", "Lapse 会继续查询。"), refundsItself, askAgain),
    };
  }
  if (order.payments.length > 0) {
    return {
      kind: "not_taken", tone: "plain", symbol: "cross", title: say("Closed, and the provider took no money", "订单已关闭，支付渠道未收款"),
      advice: sentences(askAgain, refundsItself),
    };
  }
  return {
    kind: "never_started", tone: "plain", symbol: "cross", title: say("Closed, and no payment was started through Lapse", "订单已关闭，从未通过 Lapse 发起支付"),
    advice: say("If the customer has a receipt, it may be for another order. Search for its transaction number.", "如客户持有付款凭证，可能属于另一笔订单。请搜索凭证上的交易单号。"),
  };
}
