// A browser may refuse storage. The pages then work on, and forget at the next load.

export function recall(key) {
  try {
    return sessionStorage.getItem(`lapse.${key}`) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Keeps a value for as long as the tab is open, and returns it. */
export function remember(key, value) {
  try {
    sessionStorage.setItem(`lapse.${key}`, value);
  } catch {
    // see above
  }
  return value;
}
