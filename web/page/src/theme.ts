import { ref, watchEffect } from "vue";

const KEY = "langdebug.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

/** The system's choice, until the user makes one. */
export const isDark = ref((localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light")) === "dark");

system.addEventListener("change", () => localStorage.getItem(KEY) ?? (isDark.value = system.matches));
watchEffect(() => (document.documentElement.style.colorScheme = isDark.value ? "dark" : "light"));

export function toggleTheme(): void {
  isDark.value = !isDark.value;
  localStorage.setItem(KEY, isDark.value ? "dark" : "light");
}
