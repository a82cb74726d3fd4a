import vue from "@vitejs/plugin-vue";

export default {
  plugins: [vue({ template: { compilerOptions: { isCustomElement: (tag) => tag.includes("-") } } })],
  build: { assetsInlineLimit: 0 },
  server: { host: "127.0.0.1", proxy: { "/api": process.env.API_URL } },
};
