<script setup>
import { ref } from "vue";

defineProps({ options: Array, label: String });
const model = defineModel();
const open = ref(false);
function choose(option) {
  model.value = option;
  open.value = false;
}
</script>

<template>
  <div class="dropdown">
    <button id="priority" role="combobox" :aria-label="label" :aria-expanded="open" @click="open = !open">
      {{ model }} ▾
    </button>
    <div v-if="open" class="click-away" @click="open = false" />
    <ul v-if="open" role="listbox">
      <li v-for="option in options" :key="option" :data-option="option" role="option" @click="choose(option)">
        {{ option }}
      </li>
    </ul>
  </div>
</template>
