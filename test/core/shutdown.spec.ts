import { Lifecycle } from '../../src/core/lifecycle.js';
import { repeat } from '../../src/core/repeat.js';
import { gate, recordEvents } from '../support/wait.js';

/** Resolves once a run of background work has begun, which lasts until `finish` is called. */
async function startRun() {
  const [lifecycle, begun, finished] = [new Lifecycle(), gate(), gate()];
  const released = jest.fn();
  repeat(lifecycle, 'Sweeping', 1, () => (begun.open(), finished.opened));
  lifecycle.onShutdown('release', released);
  lifecycle.onModuleInit();
  await begun.opened;
  return { lifecycle, released, finish: finished.open };
}

describe('shutdown', () => {
  it('waits for a run of background work', async () => {
    const { lifecycle, released, finish } = await startRun();
    const closed = lifecycle.onApplicationShutdown();
    await new Promise(setImmediate);
    expect(released).not.toHaveBeenCalled();
    finish();
    await closed;
    expect(released).toHaveBeenCalled();
  });

  it('goes on without a run that hangs, and reports it', async () => {
    const failures = recordEvents('background-failed');
    const { lifecycle, released } = await startRun();
    await lifecycle.onApplicationShutdown();
    expect(released).toHaveBeenCalled();
    expect(failures).toMatchObject([{ task: 'Sweeping' }]);
  }, 15_000);
});
