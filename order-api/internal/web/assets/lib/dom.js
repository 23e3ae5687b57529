const linkSchemes = ["https:", "http:", "weixin:", "alipay:", "alipays:"];

/** Returns the address if a browser may be sent there, and otherwise undefined. */
export function safeLink(address) {
  try {
    return address && linkSchemes.includes(new URL(address, location.href).protocol) ? String(address) : undefined;
  } catch {
    return undefined;
  }
}

const isAbsent = (value) => value === undefined || value === null || value === false;
const present = (children) => children.flat(Infinity).filter((child) => !isAbsent(child) && child !== "");

/**
 * Builds an element, as in h("a.button.primary", { href }, "Pay"). A string child is always text.
 * A name that starts with "on" adds a listener, and one that starts with "--" sets a CSS variable.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, given] of Object.entries(attributes)) {
    const value = name === "href" ? safeLink(given) : given;
    if (isAbsent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Replaces an element's content. */
export function fill(element, ...children) {
  keepingFocus(element, () => element.replaceChildren(...present(children)));
  return element;
}

/** Runs a change, and moves the keyboard's focus to the control that took the place of the focused one. */
function keepingFocus(container, change) {
  const focused = container.contains(document.activeElement) ? document.activeElement : undefined;
  change();
  if (!focused || focused === document.activeElement) return;
  const identity = (control) => [control.closest("[data-id]")?.dataset.id, control.dataset.action ?? control.textContent].join();
  const successor = [...container.querySelectorAll(focused.localName)].find((control) => identity(control) === identity(focused));
  successor?.focus({ preventScroll: true });
}

/**
 * Returns a function that shows a list of items in the container. It leaves the elements of unchanged
 * items alone, so that a refresh does not disturb a click or a selection.
 */
export function listIn(container, render) {
  let shown = new Map();
  return (items) => keepingFocus(container, () => {
    const next = new Map(items.map((item) => {
      const key = JSON.stringify({ ...item, remaining_ms: 0 });
      return [key, shown.get(key) ?? render(item)];
    }));
    for (const [key, element] of shown) if (!next.has(key)) element.remove();
    [...next.values()].forEach((element, i) => {
      if (container.children[i] !== element) container.insertBefore(element, container.children[i] ?? null);
    });
    shown = next;
  });
}

export const app = document.getElementById("app");
