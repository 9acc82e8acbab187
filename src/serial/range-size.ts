const SMALLEST = 10;
const LARGEST = 1_000_000;
const LIFETIME_MS = 10_000;
const FASTEST_GROWTH = 4;
const LARGEST_SHARE = 0.01;

/**
 * The size of the next range, given that the previous one lasted `ageMs`. What is left of a range is lost in a
 * fault, so it holds some seconds' traffic, and only a small share of a sequence that ends at `max`.
 */
export function nextRangeSize(previous: number, ageMs: number, max: number): number {
  const wanted = previous * Math.min(FASTEST_GROWTH, LIFETIME_MS / Math.max(ageMs, 1));
  return Math.ceil(Math.min(Math.max(wanted, SMALLEST), LARGEST, max * LARGEST_SHARE));
}
