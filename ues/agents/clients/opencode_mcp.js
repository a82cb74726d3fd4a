// OpenCode 2 sends its first request without waiting for MCP servers, or noticing that one failed.
const pause = () => new Promise((resolve) => setTimeout(resolve, 100))

export default {
  id: "ues-mcp",
  async setup(context) {
    let servers = []
    await context.session.hook("prompt", async () => {
      do {
        await pause()
        servers = (await context.mcp.list()).data
      } while (servers.some(({ status }) => status.status === "pending"))
      // Tools are registered a moment after their server is connected. A server may have none.
      for (let tries = 0; tries < 30; tries++) {
        const tools = (await context.tool.list()).filter(({ options }) => !options?.codemode)
        if (servers.every(({ name }) => tools.some(({ id }) => id.startsWith(`${name}_`)))) break
        await pause()
      }
    })
    await context.session.hook("context", () => {
      const failed = servers.find(({ status }) => !["connected", "disabled"].includes(status.status))
      if (failed) throw new Error(`the MCP server ${failed.name} did not start`)
    })
  },
}
