steps:
  - {click: "#priority", pixels: true}
  - {click: "[data-option=Urgent]"}
  - {type: invoice, into: "#search", pixels: true}
  - {click: "[data-ticket='1006']", pixels: true}
  - {click: "#assign", pixels: true}
  - {scroll: 800, within: "#tickets", pixels: true}

breakages:
  slow-permissions-change-shape: [[api/permissions.json, '"roles"', '"groups"']]
  slow-permissions-hide-a-link: [[api/permissions.json, '"agent"', '"Agent"']]
  summary-never-answers: [[api/summary.json, '"delay": 0.3', '"delay": 600']]
  summary-is-null: [[api/summary.json, '"waiting": 7', '"waiting": null']]
  team-table-is-empty: [[src/App.vue, "(teams.value = data)", "(teams.value = data.teams)"]]
  team-count-undefined: [[src/App.vue, "team.solved", "team.closed"]]
  main-cannot-scroll: [[src/styles.css, "main { overflow-y: auto;", "main { overflow: hidden;"]]
  scrim-blocks-every-click: [[src/styles.css, "opacity: 0; pointer-events: none;", "opacity: 0;"]]
  closed-drawer-peeks-in: [[src/styles.css, "translateX(100%)", "translateX(300px)"]]
  drawer-under-scrim: [[src/styles.css, "z-index: 9;", "z-index: 7;"]]
  dropdown-behind-list: [[src/styles.css, "position: absolute; z-index: 5;", "position: absolute;"]]
  dropdown-clipped: [[src/styles.css, ".toolbar { display: flex;", ".toolbar { overflow: hidden; display: flex;"]]
  search-is-case-sensitive: [[src/App.vue, "ticket.subject.toLowerCase()", "ticket.subject"]]
  virtual-list-blank-after-scroll: [[src/TicketList.vue, "(first + index) * ROW", "index * ROW"]]
  urgent-badge-loses-colour: [[src/TicketList.vue, "ticket.priority.toLowerCase()", "ticket.priority"]]
  frame-address-wrong: [[src/App.vue, /reply.html, /replies.html]]
  frame-button-disabled: [[public/reply.html, "<button>", "<button disabled>"]]
  web-component-not-registered: [[src/main.js, 'import "./plan-meter.js";', ""]]
  web-component-shows-nan: [[src/plan-meter.js, 'getAttribute("used")', 'getAttribute("used") + " seats"']]
  meter-bar-is-full: [[src/plan-meter.js, "used * 10", "used * 100"]]
  export-button-loses-its-name: [[src/App.vue, ' aria-label="Export tickets"', ""]]
  sidebar-links-ignore-clicks: [[src/styles.css, "nav a { display: block;", "nav a { pointer-events: none; display: block;"]]
  toast-never-shows: [[src/App.vue, "toast.value = message;", ""]]
  unread-count-missing: [[api/inbox.json, '"unread"', '"count"']]

harmless:
  nothing: []
  class-renamed: [[src/App.vue, '"tile"', '"stat"'], [src/styles.css, ".tile ", ".stat "]]
  wrapper-added: [[src/App.vue, "<table>", "<div><table>"], [src/App.vue, "</table>", "</table></div>"]]
  tickets-api-slower: [[api/tickets.json, '"delay": 0.2', '"delay": 1.5']]
  long-poll-returns-sooner: [[api/inbox.json, '"holdAfterFirst": 25', '"holdAfterFirst": 2']]
  spinner-turns-faster: [[src/styles.css, "turn 2s", "turn 0.7s"]]
  debounce-is-longer: [[src/App.vue, "), 250)", "), 600)"]]
  list-renders-more-rows: [[src/TicketList.vue, "first.value + 9", "first.value + 14"]]
  scrim-hidden-another-way: [[src/styles.css, "opacity: 0; pointer-events: none;", "opacity: 0; visibility: hidden;"], [src/styles.css, "opacity: 1; pointer-events: auto;", "opacity: 1; visibility: visible;"]]
  flex-becomes-grid: [[src/styles.css, ".tiles { display: flex;", ".tiles { display: grid; grid-template-columns: repeat(3, 1fr);"]]
  error-reporting-fails: [[src/main.js, "createApp(App)", 'navigator.sendBeacon("/rum"); fetch("/sentry/envelope", { method: "POST" }).catch(console.error); createApp(App)']]
  test-ids-added: [[src/App.vue, '<div class="toolbar">', '<div class="toolbar" data-testid="toolbar">']]
