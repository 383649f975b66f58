<script setup lang="ts">
import { computed, defineAsyncComponent, ref, watchEffect } from "vue";
import { address, replaceAddress, token } from "./address";
import { about, status } from "./connection";
import RunList from "./run/RunList.vue";
import RunView from "./run/RunView.vue";
import { isDark, toggleTheme } from "./theme";

// The editor is most of the page's weight, and a recording does not need it.
const PlaygroundView = defineAsyncComponent(() => import("./playground/PlaygroundView.vue"));

const typed = ref("");
const recording = computed(() => address.value.get("run"));
const session = computed(() => address.value.get("session"));
const view = computed(() => (recording.value || session.value ? "run" : address.value.has("runs") ? "runs" : "play"));

watchEffect(() => {
  if (about.value && address.value.size === 0) {
    replaceAddress(`#${about.value.home}`);
  }
});

/** The whole link may be pasted. */
function unlock(): void {
  token.value = typed.value.trim().replace(/.*token=/, "");
}
</script>

<template>
  <header class="bar top">
    <strong class="brand">langdebug</strong>
    <nav aria-label="Views">
      <a href="#play" :aria-current="view === 'play' ? 'page' : undefined">Playground</a>
      <a href="#runs" :aria-current="view === 'play' ? undefined : 'page'">Runs and sessions</a>
    </nav>
    <span class="spacer" />
    <button class="quiet" @click="toggleTheme">{{ isDark ? "Light" : "Dark" }} theme</button>
  </header>
  <p v-if="status === 'lost'" class="notice bad" role="alert">
    The connection to <code>lang web</code> is lost. Trying again. Your edits are kept.
  </p>
  <form v-if="status === 'locked'" class="empty" @submit.prevent="unlock">
    <h1>This page needs the server's token</h1>
    <p>Open the link that <code>lang web</code> printed, or paste it here. Each start has a new one.</p>
    <div class="bar">
      <input v-model="typed" aria-label="Link or token" size="44" autocomplete="off" autofocus />
      <button class="primary">Unlock</button>
    </div>
    <p v-if="token" class="bad-text" role="alert">The last token was not accepted.</p>
  </form>
  <p v-else-if="!about" class="empty" role="status">Connecting…</p>
  <template v-else-if="address.size">
    <KeepAlive><PlaygroundView v-if="view === 'play'" :about="about" /></KeepAlive>
    <RunList v-if="view === 'runs'" />
    <RunView v-if="view === 'run'" :key="`${recording} ${session}`" :recording="recording" :session="session" />
  </template>
</template>

<style scoped>
.top {
  gap: 20px;
  padding-block: 0;
  border-bottom: 1px solid var(--line);
}
.brand {
  font: 700 15px var(--mono);
}
nav {
  display: flex;
  gap: 16px;
}
nav a {
  padding: 10px 0 8px;
  border-bottom: 2px solid transparent;
  color: var(--faint);
  text-decoration: none;
}
nav a[aria-current] {
  border-color: var(--accent);
  color: var(--text);
}
</style>
