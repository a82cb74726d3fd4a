// OpenCode 2 goes on after a permission is refused. A probe ends there, before the next request.
export default {
  id: "ues-probe",
  async setup(context) {
    let ended = false
    await context.permission.hook("evaluate", (event) => {
      ended ||= event.effect === "ask"
    })
    await context.session.hook("context", () => {
      if (ended) throw new Error("UES ended this trial")
    })
  },
}
