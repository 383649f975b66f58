<script setup lang="ts" generic="Name extends string">
const { names } = defineProps<{ names: Name[]; label: string }>();
const chosen = defineModel<Name>({ required: true });

function move(by: number, event: KeyboardEvent): void {
  const index = (names.indexOf(chosen.value) + by + names.length) % names.length;
  chosen.value = names[index] ?? chosen.value;
  (event.currentTarget as HTMLElement).querySelectorAll("button")[index]?.focus();
}
</script>

<template>
  <div role="tablist" :aria-label="label" @keydown.left.stop="move(-1, $event)" @keydown.right.stop="move(1, $event)">
    <button
      v-for="name in names"
      :key="name"
      role="tab"
      :aria-selected="name === chosen"
      :tabindex="name === chosen ? 0 : -1"
      @click="chosen = name"
    >
      {{ name }}
    </button>
  </div>
</template>

<style scoped>
div {
  display: flex;
  overflow-x: auto;
  scrollbar-width: thin;
}
button {
  padding: 7px 10px 5px;
  border: 0;
  border-bottom: 2px solid transparent;
  border-radius: 0;
  background: none;
  color: var(--faint);
  outline-offset: -2px;
}
button[aria-selected="true"] {
  border-color: var(--accent);
  color: var(--text);
}
</style>
