import { createApp } from "vue";
import PageFrame from "./PageFrame.vue";
import "./style.css";

createApp(PageFrame).mount("#app");
