// What the buyer is told once the order can no longer be paid.
import { money } from "../lib/format.js";
import { say, sentences } from "../lib/language.js";
import { notice } from "../lib/parts.js";

export const brokenLink = {
  state: "broken", tone: "bad", symbol: "alert",
  title: say("This link does not work", "链接无效"),
  text: say("It may be incomplete. Open the order again from the shop.", "链接可能不完整，请回到商店重新打开订单。"),
};

export const timeIsUp = {
  state: "overdue", tone: "info",
  title: say("Time is up", "支付时间已到"),
  text: say("Checking the order…", "正在确认订单状态…"),
};

export function outcomeOf(order) {
  const amount = money(order.amount, order.currency);
  if (order.status === "paid" || order.status === "completed") {
    return {
      state: order.status, tone: "good", symbol: "check",
      title: order.status === "paid" ? say("Payment received", "支付成功") : say("Order completed", "订单已完成"),
      text: say(`Thank you. You paid ${amount}.`, `已支付 ${amount}，感谢您的购买。`),
    };
  }
  if (order.status === "closing") {
    return {
      state: "closing", tone: "info",
      title: say("Checking your payment", "正在确认支付结果"),
      text: say("Before the order closes, we ask the payment provider whether you paid. Please do not pay again.",
        "订单关闭前，我们会向支付渠道确认您是否已付款。请勿重复支付。"),
    };
  }
  const nothingTaken = !order.payments.some((payment) => payment.paid_at);
  const reassurance = nothingTaken && order.payments.length > 0 &&
    say("If a payment still arrives, it will be refunded.", "如之后仍有款项到账，将原路退回。");
  if (order.close_reason === "cancelled") {
    return {
      state: "cancelled", tone: "plain", symbol: "cross",
      title: say("Order cancelled", "订单已取消"),
      text: sentences(say("It is no longer held for you.", "订单已不再为您保留。"), reassurance),
    };
  }
  return {
    state: "expired", tone: "warn", symbol: "clock",
    title: say("Order expired", "订单已过期"),
    text: sentences(say("The time to pay ran out. You can order again in the shop.", "支付时间已过，您可以回到商店重新下单。"), reassurance),
  };
}

export function refundNotices(order) {
  return order.payments.filter((payment) => payment.refund_reason).map((payment) => {
    const amount = money(payment.amount, payment.currency);
    const cause = {
      order_closed: say(`Your payment of ${amount} was confirmed after the order had closed.`, `您支付的 ${amount} 在订单关闭后才确认到账。`),
      second_payment: say(`You paid ${amount} a second time.`, `您重复支付了 ${amount}。`),
      wrong_amount: say(`Your payment of ${amount} does not match the order.`, `您支付的 ${amount} 与订单金额不符。`),
    }[payment.refund_reason];
    const [tone, remedy] = {
      refunding: ["info", say("It is being refunded.", "正在为您退款。")],
      refunded: ["good", say("It has been refunded.", "款项已退回。")],
    }[payment.status] ?? ["warn", say("Please contact the shop for your refund.", "请联系商家办理退款。")];
    return notice(tone, sentences(cause, remedy));
  });
}
