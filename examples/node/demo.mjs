// Three fans want the last two tickets. What they do here, a browser does with the same calls.
import { setTimeout as sleep } from "node:timers/promises";
import { client } from "./lapse.mjs";
import { lapse, listen, openDrop, returnTickets, tokenFor } from "./shop.mjs";

const inbox = [];
await using server = listen((order, text) => inbox.push({ orderId: order.id, text }));

// Waits for the next message about a fan's order.
async function hears({ order }) {
  let index;
  while ((index = inbox.findIndex((message) => message.orderId === order.id)) < 0) await sleep(50);
  console.log(`  to ${order.customer_id}: ${inbox.splice(index, 1)[0].text}`);
}

async function arrives(name) {
  const call = client(await tokenFor(name));
  const order = await call("POST", "/v1/orders", { items: [{ sku, quantity: 2 }], wait: 3600 });
  console.log(order.status === "waiting" ? `${name} is number ${order.position} in line` : `${name} holds the tickets`);
  return { call, order };
}

const sku = `concert-${Date.now()}`;
await openDrop(sku, "The concert", 2);
const ann = await arrives("Ann");
const bo = await arrives("Bo");
const cy = await arrives("Cy");

console.log("Ann does not pay");
await lapse("POST", `/v1/orders/${ann.order.id}/extend`, { expires_in: 1 }); // spares us her five minutes
await hears(ann);
await hears(bo);

console.log("Bo pays");
const payment = await bo.call("POST", `/v1/orders/${bo.order.id}/pay`, { provider: "sandbox" });
await client("")("POST", `/sandbox/buyer/${payment.id}/pay`, {}); // the button on the page at payment.url
await hears(bo);

console.log("Bo cannot come, and presses Return twice");
await Promise.all([returnTickets("Bo", bo.order.id), returnTickets("Bo", bo.order.id)]);
await hears(bo);
await hears(cy);
