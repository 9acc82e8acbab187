type Line = { sku: string; quantity: number };
type Item = { stock: number; reserved: number; sold: number; price: string | null; perBuyer: number | null };

/** The inventory's rules in their plainest form. A method returns what the real one does, or its error's code. */
export class Model {
  items: Record<string, Item> = {};
  bought: Record<string, number> = {};
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  records: Record<string, any> = {};

  /** Returns a function that rolls the model back to now. */
  savepoint() {
    const saved = JSON.stringify(this);
    return () => Object.assign(this, JSON.parse(saved));
  }

  create(sku, { stock, price, perBuyer }) {
    if (this.items[sku]) return false;
    this.items[sku] = { stock, reserved: 0, sold: 0, price, perBuyer };
    return true;
  }

  update(sku, terms, { id }) {
    return this.once(id, ['update', sku, terms], () => {
      if (!this.items[sku]) return 'UNKNOWN_SKU';
      Object.assign(this.items[sku], terms);
      return {};
    });
  }

  adjust(sku, change, { id }) {
    return this.once(id, ['adjust', sku, change], () => {
      if (!this.items[sku]) return 'UNKNOWN_SKU';
      if (this.items[sku].stock + change < 0) return 'INSUFFICIENT_STOCK';
      this.items[sku].stock += change;
      return {};
    });
  }

  deduct(lines, options) {
    return this.order('sold', lines, options);
  }

  reserve(lines, options) {
    return this.order('reserved', lines, options);
  }

  confirm(id) {
    const record = this.records[id];
    if (!record?.isReservation) return 'UNKNOWN_ID';
    if (record.state === 'released') return 'RESERVATION_RELEASED';
    if (record.state === 'expired') return 'RESERVATION_EXPIRED';
    const replayed = record.state === 'confirmed';
    if (!replayed) this.move(record, record.lines, 'reserved', 'sold');
    record.state = 'confirmed';
    return { ok: true, replayed, lines: record.lines };
  }

  release(id, _options?, ending = 'released') {
    const record = this.records[id];
    if (!record?.isReservation) return 'UNKNOWN_ID';
    if (record.state !== 'reserved') return { released: false, state: record.state };
    this.move(record, record.lines, 'reserved', 'stock');
    return { released: true, state: (record.state = ending) };
  }

  refund(saleId, { id, lines }) {
    const sale = this.records[saleId];
    if (!sale?.state) return 'UNKNOWN_ID';
    if (sale.state !== 'confirmed') return 'REFUND_EXCEEDS_SALE';
    return this.once(id, ['refund', saleId, lines], () => {
      const asked: Line[] =
        lines ?? sale.left.filter(({ quantity }) => quantity > 0).map((line) => ({ ...line }));
      const leftOf = (sku) => sale.left.find((line) => line.sku === sku) ?? { quantity: 0 };
      if (!asked.length || asked.some(({ sku, quantity }) => quantity > leftOf(sku).quantity))
        return 'REFUND_EXCEEDS_SALE';
      for (const { sku, quantity } of asked) leftOf(sku).quantity -= quantity;
      this.move(sale, asked, 'sold', 'stock');
      return { lines: asked.map((line) => ({ ...line, price: leftOf(line.sku).price })) };
    });
  }

  private order(figure, asked: Line[], { id, buyer }) {
    return this.once(id, [figure, asked, buyer], () => {
      for (const { sku, quantity } of asked) {
        const item = this.items[sku];
        if (!item) return 'UNKNOWN_SKU';
        if (item.perBuyer && !buyer) return 'BUYER_REQUIRED';
        if (item.stock < quantity) return 'INSUFFICIENT_STOCK';
        if (item.perBuyer && (this.bought[`${sku} ${buyer}`] ?? 0) + quantity > item.perBuyer)
          return 'BUYER_LIMIT';
      }
      const lines = asked.map((line) => ({ ...line, price: this.items[line.sku]!.price }));
      const capped = asked.map(({ sku }) => sku).filter((sku) => this.items[sku]!.perBuyer);
      const isReservation = figure === 'reserved';
      const left = lines.map((line) => ({ ...line }));
      const record = {
        lines,
        left,
        buyer,
        capped,
        isReservation,
        state: isReservation ? 'reserved' : 'confirmed',
      };
      this.move(record, lines, 'stock', figure);
      return record;
    });
  }

  private move({ buyer, capped }, lines: Line[], from, to) {
    for (const { sku, quantity } of lines) {
      this.items[sku]![from] -= quantity;
      this.items[sku]![to] += quantity;
      const taken = quantity * (Number(from === 'stock') - Number(to === 'stock'));
      if (capped.includes(sku))
        this.bought[`${sku} ${buyer}`] = (this.bought[`${sku} ${buyer}`] ?? 0) + taken;
    }
  }

  private once(id, asked, change) {
    const request = JSON.stringify(asked);
    const earlier = this.records[id];
    if (earlier && earlier.request !== request) return 'ID_REUSED';
    const record = earlier ?? change();
    if (typeof record === 'string') return record;
    if (id !== undefined) this.records[id] = Object.assign(record, { request });
    const { lines, isReservation, state } = record;
    return {
      ok: true,
      replayed: Boolean(earlier),
      lines,
      ...(isReservation && { state, expiresAt: expect.any(Date) }),
    };
  }
}
