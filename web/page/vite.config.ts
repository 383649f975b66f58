import vue from "@vitejs/plugin-vue";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [vue()],
  build: {
    // The content security policy allows no font that is written into a style sheet.
    assetsInlineLimit: 0,
    // These are the first that know `light-dark()`, on which the themes rest.
    target: ["chrome123", "firefox120", "safari17.5"],
    // A release carries Monaco and Vue, whose licences must go with them.
    license: { fileName: "assets/licenses.md" },
    chunkSizeWarningLimit: 5000,
    reportCompressedSize: false,
  },
});
