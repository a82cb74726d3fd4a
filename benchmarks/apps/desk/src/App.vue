<script setup>
import { computed, onMounted, ref } from "vue";
import Dropdown from "./Dropdown.vue";
import TicketList from "./TicketList.vue";

const get = (url, options) => fetch(url, options).then((response) => response.json());
const summary = ref(null);
const tickets = ref([]);
const teams = ref([]);
const permissions = ref({ roles: ["agent"] });
const unread = ref(0);
const online = ref(0);
const priority = ref("All");
const query = ref("");
const search = ref("");
const selected = ref(null);
const toast = ref("");
const shown = computed(() =>
  tickets.value
    .filter((ticket) => priority.value === "All" || ticket.priority === priority.value)
    .filter((ticket) => ticket.subject.toLowerCase().includes(search.value.toLowerCase())),
);

let debounce;
function onSearch() {
  clearTimeout(debounce);
  debounce = setTimeout(() => (search.value = query.value), 250);
}

async function assign() {
  const { message } = await get("/api/assign", { method: "POST" });
  selected.value = null;
  toast.value = message;
  setTimeout(() => (toast.value = ""), 6000);
}

async function followInbox() {
  for (let cursor = 0; ; ) {
    const inbox = await get(`/api/inbox?after=${cursor}`);
    cursor = inbox.cursor;
    unread.value = inbox.unread;
  }
}

onMounted(async () => {
  followInbox();
  new EventSource("/api/presence").onmessage = (event) => (online.value = JSON.parse(event.data).online);
  get("/api/summary").then((data) => (summary.value = data));
  get("/api/agents").then((data) => (teams.value = data));
  get("/api/permissions").then((data) => (permissions.value = data));
  const { count, subjects } = await get("/api/tickets");
  tickets.value = Array.from({ length: count }, (_, index) => ({
    id: 1000 + index,
    subject: subjects[index % subjects.length],
    priority: index % 3 ? "Normal" : "Urgent",
  }));
});
</script>

<template>
  <div class="shell">
    <aside>
      <h1>Help desk</h1>
      <nav aria-label="Sections">
        <a href="#inbox" aria-current="page">Inbox ({{ unread }})</a>
        <a href="#reports">Reports</a>
        <a v-if="permissions.roles.includes('agent')" href="#macros">Macros</a>
      </nav>
      <p class="presence"><span class="spinner" role="img" aria-label="Live" /> {{ online }} online</p>
    </aside>
    <main>
      <section v-if="summary" class="tiles">
        <div v-for="(count, name) in summary" :key="name" class="tile"><b>{{ count }}</b><span>{{ name }}</span></div>
      </section>
      <section v-else class="tiles" aria-busy="true" />
      <div class="toolbar">
        <input id="search" v-model="query" type="search" aria-label="Search tickets" placeholder="Search" @input="onSearch" />
        <Dropdown v-model="priority" label="Priority" :options="['All', 'Urgent', 'Normal']" />
        <button class="export" aria-label="Export tickets">⇩</button>
      </div>
      <TicketList :tickets="shown" @open="selected = $event" />
      <h2>Automatic reply</h2>
      <iframe src="/reply.html" title="Preview of the automatic reply" />
      <h2>Teams</h2>
      <table>
        <thead><tr><th>Team</th><th>Solved</th></tr></thead>
        <tbody><tr v-for="team in teams" :key="team.name"><td>{{ team.name }}</td><td>{{ team.solved }}</td></tr></tbody>
      </table>
      <h2>Plan</h2>
      <plan-meter used="7">Add seats</plan-meter>
    </main>
    <div :class="['scrim', { open: selected }]" @click="selected = null" />
    <section :class="['drawer', { open: selected }]" aria-label="Ticket">
      <h2>{{ selected?.subject }}</h2>
      <button id="assign" @click="assign">Assign to me</button>
    </section>
    <p v-if="toast" class="toast" role="status">{{ toast }}</p>
  </div>
</template>
