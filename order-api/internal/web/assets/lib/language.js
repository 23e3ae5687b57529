/** The first of the browser's languages that the pages speak, with its region for dates and numbers. */
export const locale = navigator.languages.find((tag) => /^(en|zh)(-[A-Za-z0-9]+)*$/.test(tag)) ?? "en";

const chinese = locale.startsWith("zh");
document.documentElement.lang = chinese ? "zh-Hans" : "en";

/** Every text is written in both languages, side by side, so that neither can lack one. */
export const say = (english, simplifiedChinese) => (chinese ? simplifiedChinese : english);

export const sentences = (...parts) => parts.filter(Boolean).join(say(" ", ""));
