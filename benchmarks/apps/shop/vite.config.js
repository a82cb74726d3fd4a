import react from "@vitejs/plugin-react";

export default {
  plugins: [react()],
  build: { assetsInlineLimit: 0 },
  server: { host: "127.0.0.1", proxy: { "/api": process.env.API_URL } },
};
