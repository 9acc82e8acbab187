export { getInventoryToken, InjectInventory, RedisInventories } from './redis-inventories.js';
export type { InventoryOptions } from './inventory.options.js';
export type {
  StockResult,
  StockChangeOptions,
  StockCheckOptions,
  DeductOptions,
  Inventory,
  StockItem,
  StockTerms,
  NewStockItem,
  OrderLine,
  PricedLine,
  RefundOptions,
  ReleaseResult,
  Reservation,
  ReservationState,
  ReserveOptions,
  StockReceipt,
  StockRefusal,
  StockTxOptions,
} from './inventory.js';
export {
  BuyerRequiredError,
  IdReusedError,
  RefundExceedsSaleError,
  ReservationEndedError,
  StockConflictError,
  StockRefusedError,
  UnknownIdError,
} from './inventory.errors.js';
export { INVENTORY_STORE } from './inventory.store.js';
export type {
  BuyerChange,
  BuyerKey,
  EntryRow,
  EntryTask,
  InventoryRows,
  InventoryStore,
  ItemChange,
  StockChanges,
  StockTable,
} from './inventory.store.js';
