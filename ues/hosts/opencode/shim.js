// Passes OpenCode's hooks to a Python process, which decides everything. It imports no package,
// since offline OpenCode skips a plugin that does.
const COMMAND = ["python3"]
const HOOK_SECONDS = 10
const MAX_STARTS = 3

/** The Python process of one project. `warn` gets each problem once, for the user. */
function connect(directory, warn) {
  const waiting = new Map()
  const problems = new Set(),
    warned = new Set()
  let child,
    starts = 0,
    count = 0,
    lastFailure

  function start() {
    starts += 1
    const { spawn } = process.getBuiltinModule("node:child_process")
    const own = (child = spawn(COMMAND[0], COMMAND.slice(1), { cwd: directory, windowsHide: true }))
    let complaint = ""
    own.on("error", (error) => stop(own, error.message))
    own.on("close", (code) => stop(own, complaint.trim().split("\n").pop() || `exit code ${code}`))
    own.stdin.on("error", () => {}) // "close" follows, with the cause
    own.stderr.on("data", (chunk) => (complaint = (complaint + chunk).slice(-500)))
    const lines = process.getBuiltinModule("node:readline").createInterface({ input: own.stdout })
    lines.on("line", (line) => {
      try {
        const answer = JSON.parse(line)
        waiting.get(answer.id)?.(answer)
      } catch {} // printed while Python was starting
    })
  }

  function stop(own, cause) {
    if (child !== own) return
    child = undefined
    lastFailure = `its Python process failed: ${cause}`
    own.kill("SIGKILL")
    for (const settle of [...waiting.values()]) settle({ error: lastFailure })
  }

  function request(method, params, seconds = HOOK_SECONDS, signal) {
    return new Promise((resolve, reject) => {
      if (!child && starts >= MAX_STARTS) throw new Error(lastFailure)
      if (!child) start()
      const own = child,
        id = ++count
      const send = (method, params) =>
        own.stdin.write(JSON.stringify({ id, method, params }) + "\n")
      const timer = setTimeout(() => stop(own, `no answer in ${seconds} s`), seconds * 1000)
      const cancel = () => (send("cancel", {}), waiting.get(id)?.({ error: "cancelled" }))
      waiting.set(id, (answer) => {
        waiting.delete(id)
        clearTimeout(timer)
        signal?.removeEventListener("abort", cancel)
        "error" in answer ? reject(new Error(answer.error)) : resolve(answer.result)
      })
      signal?.addEventListener("abort", cancel)
      send(method, params)
    })
  }

  /** Never throws. After a failure it gives undefined, and the agent is told. */
  async function hook(method, params = {}) {
    try {
      return await request(method, typeof params === "function" ? await params() : params)
    } catch (error) {
      const problem = `The UES plugin is not working fully (${error.message}).`
      if (!warned.has(problem)) warn(problem)
      warned.add(problem)
      problems.add(problem)
    }
  }

  return {
    hook,
    prompt: (params) => (problems.clear(), hook("prompt", params)),
    async system(session, parts) {
      const trimmed = (await hook("system", { session, parts })) ?? parts
      const advice =
        "Skill routing, output shortening and the guards on loops and risky commands " +
        "may be off. Carry on without them, and tell the user to run `ues doctor`."
      return { parts: trimmed, notice: problems.size ? [...problems, advice].join(" ") : "" }
    },
    async before(session, tool, args) {
      const verdict = (await hook("before", { session, tool, arguments: args ?? {} })) ?? {}
      if (verdict.refuse) throw new Error(verdict.refuse)
      return verdict
    },
    async call(tool, args, { base, model, signal, ask }) {
      const params = { tool: tool.name, arguments: args ?? {} }
      for (const needed of await request("permissions", { ...params, base })) await ask(...needed)
      signal?.throwIfAborted()
      const reply = await request("call", { ...params, model }, tool.seconds, signal)
      if (reply.is_error) throw new Error(reply.text)
      return reply.text
    },
    close: () => ((starts = MAX_STARTS), child?.stdin.end()),
  }
}

/** With a copy installed for the user and one in the project, the first does the work. */
function isSecondCopy(directory) {
  const owners = (globalThis[Symbol.for("ues-router")] ??= new Map())
  const self = import.meta.url.split("?")[0]
  if (!owners.has(directory)) owners.set(directory, self)
  return owners.get(directory) !== self
}

const afterParams = (session, tool, args, texts, { truncated, outputPath } = {}) => ({
  session,
  tool,
  arguments: args ?? {},
  texts,
  metadata: { truncated, outputPath },
})

async function version1({ client, directory, worktree }) {
  if (isSecondCopy(directory)) return {}
  const ues = connect(
    directory,
    (message) =>
      void client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {}),
  )
  const tools = (await ues.hook("tools")) ?? []
  const models = new Map()
  let installed
  const define = (tool) => ({
    description: tool.description,
    args: tool.input.properties,
    execute: (args, context) =>
      ues.call(tool, args, {
        base: worktree,
        model: models.get(context.sessionID),
        signal: context.abort,
        ask: (permission, pattern) =>
          context.ask({ permission, patterns: [pattern], always: [pattern], metadata: {} }),
      }),
  })
  return {
    tool: Object.fromEntries(tools.map((tool) => [tool.name, define(tool)])),
    async "tool.definition"({ toolID }, definition) {
      const tool = tools.find((tool) => tool.name === toolID)
      // Without this every argument would be required.
      if (tool) return void (definition.jsonSchema = tool.input)
      const short = await ues.hook("definition", () => ({
        description: definition.description ?? "",
        arguments: definition.jsonSchema ?? Object.keys(definition.parameters?.fields ?? {}),
      }))
      if (short)
        Object.assign(definition, { description: short.description, jsonSchema: short.input })
    },
    async config(config) {
      const holders = [
        config,
        ...Object.values(config.agent ?? {}).filter((agent) => agent.permission),
      ]
      const tables = await ues.hook("config", {
        tables: holders.map((holder) => holder.permission),
        argv: process.argv.slice(2),
      })
      tables?.forEach((table, index) => (holders[index].permission = table))
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      models.set(sessionID, `${message.model?.providerID}/${message.model?.modelID}`)
      const routed = await ues.prompt(async () => {
        // Version 1 reads skills and agents once. Its typed client has no method for the skills.
        installed ??= await Promise.all([
          client._client.get({ url: "/skill", throwOnError: true }),
          client.app.agents({ throwOnError: true }),
        ])
        const [skills, agents] = installed
        const session = await client.session.get({ path: { id: sessionID } })
        const agent = agents.data.find((agent) => agent.name === message.agent)
        const rules = [...agent.permission, ...(session.data.permission ?? [])]
        return {
          session: sessionID,
          text: parts
            .filter((part) => part.type === "text" && !part.synthetic)
            .map((part) => part.text)
            .join("\n"),
          skills: Object.fromEntries(skills.data.map((skill) => [skill.name, skill.location])),
          rules: rules.map((rule) => [rule.permission, rule.pattern, rule.action]),
        }
      })
      const text = Object.values(routed?.skills ?? {}).join("\n\n")
      if (text)
        parts.push({
          id: `${parts.at(-1).id}ues`,
          sessionID,
          messageID: message.id,
          type: "text",
          synthetic: true,
          text,
          metadata: { uesRouter: routed.record },
        })
    },
    async "experimental.chat.system.transform"({ sessionID = "" }, { system }) {
      const { parts, notice } = await ues.system(sessionID, system)
      system.splice(0, system.length, ...parts)
      // Some chat templates refuse a second system message.
      if (notice) system.push([system.pop(), notice].filter(Boolean).join("\n\n"))
    },
    async "tool.execute.before"({ sessionID, tool }, { args }) {
      const { command } = await ues.before(sessionID, tool, args)
      if (command) args.command = command
    },
    async "tool.execute.after"({ sessionID, tool, args }, result) {
      // The result of an MCP tool has parts in place of one output.
      const parts = result?.content?.filter((part) => part.type === "text") ?? []
      const texts =
        typeof result?.output === "string" ? [result.output] : parts.map((part) => part.text)
      const shown = await ues.hook(
        "after",
        afterParams(sessionID, tool, args, texts, result?.metadata ?? {}),
      )
      shown?.forEach((text, index) =>
        parts[index] ? (parts[index].text = text) : (result.output = text),
      )
    },
    async "experimental.session.compacting"({ sessionID }, { context }) {
      context.push(...((await ues.hook("compacting", { session: sessionID })) ?? []))
    },
    dispose: async () => void ues.close(),
  }
}

async function version2(context) {
  // Version 1 calls this too, with no sessions or tools to hook into.
  if (!context.session || isSecondCopy(context.location.directory)) return
  const { directory } = context.location
  const ues = connect(directory, () => {})
  const tools = [await ues.hook("tools"), await ues.hook("gateway")].flatMap((own) => own ?? [])
  const questions = new Map(),
    models = new Map()

  await context.tool.transform((editor) =>
    tools.forEach((tool) =>
      editor.add({
        name: tool.name,
        description: tool.description,
        input: tool.input,
        options: { codemode: false },
        async execute(args, { sessionID, agent, messageID, id, signal }) {
          const ask = (action, resource) =>
            context.permission.assert({
              sessionID,
              agent,
              action: action === "bash" ? "shell" : action,
              resources: [resource],
              save: [resource],
              source: { type: "tool", messageID, id },
            })
          const caller = { base: directory, model: models.get(sessionID), signal, ask }
          return { content: await ues.call(tool, args, caller) }
        },
      }),
    ),
  )
  await context.session.hook("prompt", async (event) => {
    const routed = await ues.prompt(async () => {
      const [skills, agents, session] = await Promise.all([
        context.skill.list(),
        context.agent.list(),
        context.session.get({ sessionID: event.sessionID }),
      ])
      const agent = agents.data.find((agent) => agent.id === session.agent) ?? agents.data[0]
      const rules = [...agent.permissions, ...(session.permissions ?? [])]
      return {
        session: event.sessionID,
        text: event.prompt.text,
        skills: Object.fromEntries(skills.data.map((skill) => [skill.id, skill.path])),
        rules: rules.map((rule) => [rule.action, rule.resource, rule.effect]),
      }
    })
    if (!routed) return
    event.prompt.skills = [
      ...(event.prompt.skills ?? []),
      ...Object.keys(routed.skills).map((id) => ({ id })),
    ]
    event.metadata = { ...event.metadata, uesRouter: routed.record }
  })
  async function shorten(event) {
    const changes = await ues.hook("offered", { session: event.sessionID, tools: event.tools })
    for (const [name, short] of Object.entries(changes ?? {}))
      short ? Object.assign(event.tools[name], short) : delete event.tools[name]
    const { parts, notice } = await ues.system(
      event.sessionID,
      event.system.map((part) => part.text),
    )
    event.system = event.system.map((part, index) => ({ ...part, text: parts[index] }))
    if (notice) event.system.push({ type: "text", text: notice })
  }
  await context.session.hook("context", async (event) => {
    models.set(event.sessionID, `${event.model.providerID}/${event.model.id}`)
    await shorten(event)
  })
  await context.session.hook("compaction", async (event) => {
    await shorten(event) // as in the turns before, so that the provider's cache still serves
    const notes = (await ues.hook("compacting", { session: event.sessionID })) ?? []
    event.system.push(...notes.map((text) => ({ type: "text", text })))
  })
  await context.tool.hook("execute.before", async (event) => {
    const { ask, call } = await ues.before(event.sessionID, event.tool, event.input)
    Object.assign(event, call)
    if (ask) questions.set(event.sessionID + event.id, ask)
  })
  await context.permission.hook("evaluate", (event) => {
    const message = questions.get(event.sessionID + event.source?.id)
    if (message && event.action === "shell" && event.effect !== "deny")
      Object.assign(event, { effect: "ask", message })
  })
  await context.tool.hook("execute.after", async (event) => {
    questions.delete(event.sessionID + event.id)
    const content = event.result?.content ?? []
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content
    const texts = event.error
      ? [event.error.message]
      : parts.flatMap((part) => (part.type === "text" ? [part.text] : []))
    const shown = await ues.hook(
      "after",
      afterParams(event.sessionID, event.tool, event.input, texts, event.result?.metadata),
    )
    if (!event.error && shown?.some((text, index) => text !== texts[index]))
      event.result = {
        ...event.result,
        content: parts.map((part) =>
          part.type === "text" ? { ...part, text: shown.shift() } : part,
        ),
      }
  })
  return () => void ues.close()
}

export default { id: "ues-router", server: version1, setup: version2 }
