// Loads the shim, and when the real prompt comes, times its hooks inside the running client.
import shim from "../shim.js"
import { readFileSync, writeFileSync } from "node:fs"

const here = (name) => new URL(`../${name}`, import.meta.url)
const { prompts, log } = JSON.parse(readFileSync(here("input.json"), "utf8"))
const times = {}

async function timed(name, action) {
  const started = performance.now()
  const result = await action()
  ;(times[name] ??= []).push(performance.now() - started)
  return result
}

async function measure({ prompt, system, compact, tool }) {
  for (const [size, texts] of Object.entries(prompts)) {
    for (const text of texts) {
      await compact() // so that every prompt is given its skills
      await timed(size, async () => (await prompt(text), await system()))
    }
  }
  for (let round = 0; round < 20; round++) await timed("tool call", () => tool("3 passed"))
  for (let round = 0; round < 5; round++)
    await timed("tool call with a 1 MB log", () => tool(round + log))
  writeFileSync(here("times.json"), JSON.stringify(times))
}

const command = "cd app && python -m pytest -q | tail -n 50"
const SYSTEM = "experimental.chat.system.transform"

async function server(input) {
  const hooks = await timed("start", () => shim.server(input))
  let first
  return {
    ...hooks,
    "chat.message": (...given) =>
      timed("first prompt", () => hooks["chat.message"](...(first = given))),
    [SYSTEM]: (call, { system }) =>
      measure({
        prompt: (text) =>
          hooks["chat.message"](first[0], {
            ...first[1],
            parts: [{ id: "prt", type: "text", text }],
          }),
        system: () => hooks[SYSTEM](call, { system: [...system] }),
        compact: () => hooks["experimental.session.compacting"](call, { context: [] }),
        async tool(output) {
          const use = { ...call, tool: "bash", args: { command } }
          await hooks["tool.execute.before"](use, use)
          await hooks["tool.execute.after"](use, { output })
        },
      }),
  }
}

async function setup(context) {
  if (!context.session) return
  const hooks = {}
  const caught = (domain) => ({
    ...domain,
    hook: async (name, callback) => void (hooks[name] = callback),
  })
  const close = await timed("start", () =>
    shim.setup({ ...context, session: caught(context.session), tool: caught(context.tool) }),
  )
  await context.session.hook("prompt", (event) => timed("first prompt", () => hooks.prompt(event)))
  await context.session.hook("context", (event) =>
    measure({
      prompt: (text) => hooks.prompt({ sessionID: event.sessionID, prompt: { text } }),
      system: () => hooks.context({ ...event }),
      compact: () => hooks.compaction({ ...event, system: [] }),
      async tool(content) {
        const use = {
          sessionID: event.sessionID,
          tool: "shell",
          input: { command },
          result: { content },
        }
        await hooks["execute.before"](use)
        await hooks["execute.after"](use)
      },
    }),
  )
  return close
}

export default { id: "ues-latency", server, setup }
