/** The median time of some work that is done alone. */
export async function medianMillis(work: () => Promise<unknown>, times: number): Promise<number> {
  const samples: number[] = [];
  while (samples.length < times) {
    const start = performance.now();
    await work();
    samples.push(performance.now() - start);
  }
  return samples.sort((a, b) => a - b)[times >> 1]!;
}
