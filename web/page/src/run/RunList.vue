<script setup lang="ts">
import { onBeforeUnmount, shallowRef, watch } from "vue";
import { hashOf } from "../address";
import { about, ask, explain, fetchAbout, status } from "../connection";
import type { SessionRow } from "../protocol";

const REFRESH_MILLISECONDS = 2000;

/** The rows, or why there are none. */
const sessions = shallowRef<SessionRow[] | string>("Looking…");

async function refresh(): Promise<void> {
  if (status.value === "open") {
    sessions.value = await ask("sessions", { budget: 1 << 18 }).then((reply) => reply.sessions, explain);
  }
}

const timer = setInterval(refresh, REFRESH_MILLISECONDS);
onBeforeUnmount(() => clearInterval(timer));
watch(status, () => Promise.allSettled([refresh(), status.value === "open" && fetchAbout()]), { immediate: true });
</script>

<template>
  <main class="scroll">
    <div class="lists">
      <h1>Recordings</h1>
      <ul v-if="about?.recordings.length">
        <li v-for="{ id, title } in about.recordings" :key="id">
          <a :href="hashOf({ run: id })">{{ title }}</a>
        </li>
      </ul>
      <p v-else class="faint">
        None yet. Run a program in the playground, or start with <code>lang web TRACE</code> or
        <code>lang web --test FILE</code>.
      </p>
      <h1>Live sessions</h1>
      <p v-if="typeof sessions === 'string'" class="faint" role="status">{{ sessions }}</p>
      <ul v-else-if="sessions.length">
        <li v-for="row in sessions" :key="row.session">
          <a :href="hashOf({ session: row.session })">{{ row.session }}: {{ row.target }}</a>
          <span class="faint"
            >{{ row.status }}{{ row.file ? ` at ${row.file}:${row.line}` : "" }}, in {{ row.cwd }}</span
          >
        </li>
      </ul>
      <p v-else class="faint">None. You or an agent can open one with <code>lang start app.py</code>.</p>
    </div>
  </main>
</template>

<style scoped>
.lists {
  max-width: 720px;
  margin: auto;
  padding: 0 16px;
}
h1 {
  margin: 28px 0 8px;
}
li {
  display: flex;
  flex-direction: column;
  padding: 8px 0;
  border-top: 1px solid var(--line);
  overflow-wrap: anywhere;
}
</style>
