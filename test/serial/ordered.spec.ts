import { Injectable } from '@nestjs/common';
import { getSerialToken, InjectSerial, RedisToolkitModule, type Serial } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { DATABASES } from '../support/servers.js';
import { atOnce, inTurn, oneTo, serialApp, sorted } from './support.js';

describe.each(DATABASES)('an ordered serial on $name', ({ newDatabase }) => {
  it('is declared in a module and injected', async () => {
    @Injectable()
    class Orders {
      constructor(@InjectSerial('order') readonly orderNo: Serial) {}
    }
    const serials = { order: { format: 'ORD{yyyyMMdd}{seq:5}', timeZone: 'Asia/Shanghai' } };
    const app = await createApp({
      database: await newDatabase(),
      imports: [RedisToolkitModule.forFeature({ serials })],
      providers: [Orders],
    });
    expect(await app.get(Orders).orderNo.next()).toMatch(/^ORD20\d{6}00001$/);
    expect(app.get(getSerialToken('order'))).toBe(app.get(Orders).orderNo);
  });

  it('rises by one across apps, with no gap', async () => {
    const shared = { database: await newDatabase(), prefix: newPrefix() };
    const apps = [await serialApp(shared), await serialApp(shared)];
    const [a, b] = apps.map(({ serials }) => serials.define('order', { format: '{seq:6}' }));
    const turns = [...(await inTurn(a, 25)), ...(await inTurn(b, 25)), ...(await a.nextMany(50))];
    expect(turns.map(Number)).toEqual(oneTo(100));
    const race = await Promise.all([atOnce(a, 2000), atOnce(b, 2000), a.nextMany(500), b.nextMany(400)]);
    expect(sorted([...turns, ...race.flat()])).toEqual(oneTo(5000));
  });
});
