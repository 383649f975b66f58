// A program as text for a link: JSON, deflated, in base64url.

import type { Limits } from "../protocol";
import { bytesOf, type Program } from "./draft";

export const LONGEST_LINK = 32_000;
// JSON may take this many bytes for one of the program's.
const MOST_GROWTH = 6;

export async function pack({ files, stdin }: Program): Promise<string> {
  const deflated = new Blob([JSON.stringify({ files, stdin })]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(deflated).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Gives the program, or why the link holds none. */
export async function unpack(text: string, limits: Limits): Promise<Program | string> {
  const tooLarge = `The link's program is too large. The playground takes ${limits.program_bytes.toLocaleString()} bytes.`;
  if (text.length > LONGEST_LINK) {
    return `The link is over ${LONGEST_LINK.toLocaleString()} characters, which is too long.`;
  }
  try {
    const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (each) => each.charCodeAt(0));
    // Deflating shrinks a text a thousand times at most, so the length above bounds this.
    const json = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
    if (json.length > MOST_GROWTH * limits.program_bytes) {
      return tooLarge;
    }
    const given: Program = JSON.parse(json);
    const program = { files: given.files.map(({ name, text }) => ({ name, text })), stdin: given.stdin };
    const texts = [program.stdin, ...program.files.flatMap(({ name, text }) => [name, text])];
    const names = new Set(program.files.map(({ name }) => name));
    if (texts.every((each) => typeof each === "string") && names.size && names.size === program.files.length) {
      return bytesOf(program) > limits.program_bytes || names.size > limits.files ? tooLarge : program;
    }
  } catch {
    // Each step above has its own way to fail on a link that was cut short.
  }
  return "The link is damaged, or was cut short. Ask for it again.";
}
