import type { Floats } from "./tensor";

const WORDS = 624;
const MIDDLE = 397;

/** Draws `count` standard normal values, continuing one stream. `count` is at least 16. */
export type Noise = (count: number) => Floats;

/** MT19937, giving 24-bit fractions in [0, 1). As in PyTorch, only the low 32 bits of the seed count. */
export function uniformStream(seed: number): () => number {
  const state = new Uint32Array(WORDS);
  state[0] = seed;
  for (let i = 1; i < WORDS; i++) state[i] = Math.imul(1812433253, state[i - 1] ^ (state[i - 1] >>> 30)) + i;
  let index = 0;
  return () => {
    const next = (index + 1) % WORDS;
    const joined = (state[index] & 0x80000000) | (state[next] & 0x7fffffff);
    let word = (state[index] = state[(index + MIDDLE) % WORDS] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0));
    index = next;
    word ^= word >>> 11;
    word ^= (word << 7) & 0x9d2c5680;
    word ^= (word << 15) & 0xefc60000;
    word ^= word >>> 18;
    return (word & 0xffffff) / 2 ** 24;
  };
}

/** Turns 16 uniform values into normal ones in place, pairing each of the first eight with the one eight later. */
function boxMuller(block: Floats): void {
  for (let i = 0; i < 8; i++) {
    const radius = Math.sqrt(-2 * Math.log(1 - block[i]));
    const angle = Math.fround(Math.fround(2 * Math.PI) * block[i + 8]);
    block[i] = radius * Math.cos(angle);
    block[i + 8] = radius * Math.sin(angle);
  }
}

/** The values of successive `torch.randn` calls on one CPU generator. */
export function seededNoise(seed: number): Noise {
  const uniform = uniformStream(seed);
  return (count) => {
    const values = new Float32Array(count).map(uniform);
    for (let start = 0; start + 16 <= count; start += 16) boxMuller(values.subarray(start, start + 16));
    if (count % 16) {
      const tail = values.subarray(count - 16);
      tail.set(tail.map(uniform));
      boxMuller(tail);
    }
    return values;
  };
}
