// Countdowns run on the server's clock. The device's date may be wrong, so it is never read.
import { h } from "./dom.js";
import { clockFace } from "./format.js";

const urgentBelow = 10e3;
let serverMinusPage = 0;

/** Sets the clock from an order that has just arrived. */
export function setClock(order) {
  if (order.remaining_ms > 0) serverMinusPage = Date.parse(order.expires_at) - order.remaining_ms - performance.now();
}

export function timeLeft(order) {
  if (!(order.remaining_ms > 0)) return 0;
  return Math.max(0, Date.parse(order.expires_at) - serverMinusPage - performance.now());
}

/** Calls tick with the time left now, and then for as long as the element is on the page. */
export function ticking(element, order, tick) {
  const step = () => {
    const left = timeLeft(order);
    element.classList.toggle("urgent", left < urgentBelow);
    tick(left);
    if (left > 0) setTimeout(() => element.isConnected && step(), left % 1000 || 1000);
  };
  step();
  return element;
}

export function countdown(order) {
  const element = h("span.countdown", { role: "timer" });
  return ticking(element, order, (left) => (element.textContent = clockFace(left)));
}
