import fc from 'fast-check';
import { Mark, MAX_STREAMS, type Label } from '../../src/counter/mark.js';

it('never takes a generation twice and stays small, whatever the clock does and whatever comes back', () => {
  const step = fc.record({ newStream: fc.boolean(), clock: fc.integer({ min: -300, max: 500 }) });
  fc.assert(
    fc.property(fc.array(step, { minLength: 60, maxLength: 120 }), (steps) => {
      const taken: Label[] = [];
      let label: Label = { stream: '', sequence: 0, startedAt: 1.8e12 };
      let text: string | undefined;
      for (const [at, { newStream, clock }] of steps.entries()) {
        const startedAt = label.startedAt + clock;
        label =
          newStream || at === 0
            ? { stream: at.toString(16).padStart(28, '0'), sequence: 1, startedAt }
            : { ...label, sequence: label.sequence + 1, startedAt };
        if (new Mark(text).judge(label) !== 'new') continue;
        text = new Mark(text).advance(label);
        taken.push(label);
        const mark = new Mark(text);
        expect(taken.filter((old) => mark.judge(old) === 'new')).toEqual([]);
        expect(text.length).toBeLessThan(1000);
      }
    }),
    { seed: 7, numRuns: 50 },
  );
});

it('takes every new stream, also from a server whose clock is behind the last one', () => {
  let text: string | undefined;
  for (let at = 1; at <= MAX_STREAMS * 3; at++) {
    const label = { stream: `a${at}`, sequence: 1, startedAt: 1.8e12 + at * 60_000 - (at % 2) * 300_000 };
    expect(new Mark(text).judge(label)).toBe('new');
    text = new Mark(text).advance(label);
  }
});
