import { Injectable } from '@nestjs/common';
import { Cached, InvalidateCache } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { times } from '../support/wait.js';

@Injectable()
class Reports {
  runs = 0;

  @Cached({ name: 'report', ttl: '1m', key: (id) => id, tags: () => ['daily'] })
  async report(id) {
    return { id, run: ++this.runs, at: new Date(1) };
  }

  @Cached({ name: 'search', ttl: '1m' })
  async search(...args) {
    this.runs++;
    return args[0] === 'nothing' ? undefined : args;
  }

  @InvalidateCache({ name: 'report', key: (id) => id })
  async edit(_id, error?) {
    if (error) throw error;
    return 'edited';
  }

  @InvalidateCache({ name: 'report', tag: () => 'daily' })
  @InvalidateCache({ name: 'search', all: true })
  async reset() {}

  @InvalidateCache({ name: 'search', key: (text, page) => [text, page] })
  async forget(...args) {
    return args;
  }
}

const start = async (prefix = newPrefix()) =>
  (await createApp({ prefix, providers: [Reports] })).get(Reports);

describe('@Cached and @InvalidateCache', () => {
  it('runs the method once for a key', async () => {
    const reports = await start();
    const results = await Promise.all(times(5, (at) => reports.report(7, at)));
    expect([...results, await reports.report('7')]).toEqual(
      times(6, () => ({ id: 7, run: 1, at: new Date(1) })),
    );
  });

  it('tells argument lists apart by default, and caches undefined', async () => {
    const reports = await start();
    const lists = [
      [],
      [''],
      ['a,b'],
      ['a', 'b'],
      [['a', 'b']],
      [{ a: 1 }],
      [{ a: 2 }],
      [null],
      [new Date(0)],
      ['x'.repeat(999)],
    ];
    for (let round = 0; round < 2; round++) {
      for (const args of lists) expect(await reports.search(...args)).toEqual(args);
      expect(await reports.search('nothing')).toBeUndefined();
    }
    expect(reports.runs).toBe(lists.length + 1);
    await expect(reports.search(() => 1)).rejects.toThrow(/Choose the parts with `key`/);
    await expect(reports.report(undefined)).rejects.toThrow('key returned undefined');
  });

  it('invalidates a call that passed undefined for an optional argument', async () => {
    const reports = await start();
    await reports.search('a', 2, undefined);
    await reports.forget('a', 2);
    await reports.search('a', 2, undefined);
    expect(reports.runs).toBe(2);
  });

  it('invalidates from a process that never read, also when the method throws', async () => {
    const prefix = newPrefix();
    const [reader, writer] = [await start(prefix), await start(prefix)];
    const runsAfter = async (write) => (
      await write,
      await reader.report(7),
      await reader.search('a', 2),
      reader.runs
    );
    expect(await runsAfter(undefined)).toBe(2);
    expect(await runsAfter(expect(writer.edit('7')).resolves.toBe('edited'))).toBe(3);
    expect(await runsAfter(expect(writer.edit(7, new Error('half done'))).rejects.toThrow('half done'))).toBe(
      4,
    );
    expect(await runsAfter(writer.forget('a', '2'))).toBe(5);
    expect(await runsAfter(writer.reset())).toBe(7);
  });

  it('checks its options where it is declared', () => {
    expect(() => Cached({ name: 'x' } as never)).toThrow(/@Cached: ttl must be/);
    expect(() => InvalidateCache({ name: 'x' })).toThrow(/pass key, tag or all/);
  });
});
