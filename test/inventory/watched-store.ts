import { INVENTORY_STORE, type InventoryStore } from 'nestjs-redis-toolkit';

/** The default store of `app`, with `around(method, args, proceed)` in place of each call to its rows. */
export function watchedStore(app, around): InventoryStore {
  return {
    open(...names) {
      const rows = app.get(INVENTORY_STORE).open(...names);
      return new Proxy(rows, {
        get:
          (_, method) =>
          (...args) =>
            around(method, args, () => rows[method](...args)),
      });
    },
  };
}
