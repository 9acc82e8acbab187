// Each process writes a line before a call and one after it, straight to a file, so that kill -9 loses none.
import { createReadStream, openSync, readdirSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const TICK_MS = 25;

/** Milliseconds on the machine's monotonic clock, which all processes share and no fault skews. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

export interface Call {
  process: number;
  name: string;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  input: any;
  start: number;
  /** Missing if the process ended first. */
  end?: number;
  /** How long it took, less the time for which its process was stopped or got no CPU. */
  awakeMs?: number;
  ok?: true;
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  value?: any;
  error?: { name: string; code?: string; message: string };
}

export function openHistory(folder: string, id: number) {
  const file = openSync(join(folder, `${id}.jsonl`), 'a');
  const write = (call: number, fields: Partial<Call>) =>
    writeSync(file, `${JSON.stringify([call, fields])}\n`);
  let [calls, awake] = [0, 0];
  setInterval(() => (awake += TICK_MS), TICK_MS).unref();

  return {
    /** Runs a call and records it. It never rejects. */
    async record(name: string, input: unknown, run: () => Promise<unknown>) {
      const [call, awakeAtStart] = [++calls, awake];
      write(call, { process: id, name, input, start: now() });
      let outcome: Pick<Call, 'ok' | 'value' | 'error'>;
      try {
        outcome = { ok: true, value: await run() };
      } catch (error) {
        const { constructor, code, message } = error as Error & { code?: string };
        outcome = { error: { name: constructor.name, code, message } };
      }
      write(call, { ...outcome, end: now(), awakeMs: awake - awakeAtStart });
      return outcome;
    },
    /** Records something that happened outside any call. */
    note: (name: string, input: unknown) =>
      write(++calls, { process: id, name, input, start: now(), end: now() }),
  };
}

/** The calls of all processes, by their start. */
export async function readHistory(folder: string): Promise<Call[]> {
  const calls = new Map<string, Call>();
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.jsonl'))) {
    for await (const line of createInterface(createReadStream(join(folder, file)))) {
      const [call, fields] = JSON.parse(line);
      calls.set(`${file} ${call}`, { ...calls.get(`${file} ${call}`), ...fields });
    }
  }
  return [...calls.values()].sort((a, b) => a.start - b.start);
}
