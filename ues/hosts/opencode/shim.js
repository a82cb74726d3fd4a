// Passes OpenCode's hooks to a Python process, which decides everything.
const COMMAND = ["python3"]

export default { id: "ues-router", server: async () => ({}), async setup() {} }
