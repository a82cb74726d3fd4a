<script setup>
import { computed, ref } from "vue";

const ROW = 40;
const props = defineProps({ tickets: Array });
defineEmits(["open"]);
const top = ref(0);
const first = computed(() => Math.floor(top.value / ROW));
const rows = computed(() => props.tickets.slice(first.value, first.value + 9));
</script>

<template>
  <div id="tickets" class="list" @scroll="top = $event.target.scrollTop">
    <div :style="{ height: `${tickets.length * ROW}px` }">
      <button
        v-for="(ticket, index) in rows"
        :key="ticket.id"
        class="row"
        :data-ticket="ticket.id"
        :style="{ top: `${(first + index) * ROW}px` }"
        @click="$emit('open', ticket)"
      >
        <span>#{{ ticket.id }} {{ ticket.subject }}</span>
        <span :class="['badge', ticket.priority.toLowerCase()]">{{ ticket.priority }}</span>
      </button>
    </div>
  </div>
</template>
