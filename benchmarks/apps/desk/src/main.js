import { createApp } from "vue";
import App from "./App.vue";
import "./plan-meter.js";
import "./styles.css";

createApp(App).mount("#app");
