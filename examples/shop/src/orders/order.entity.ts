import { Column, Entity, Index, PrimaryColumn } from 'typeorm';

export type OrderStatus = 'unpaid' | 'paid' | 'expired' | 'refunded';

@Entity('orders')
export class Order {
  @PrimaryColumn()
  number!: string;

  /** Names the order's stock in the inventory, and recognises a retried request. */
  @Column({ unique: true })
  reservationId!: string;

  @Index()
  @Column('int')
  userId!: number;

  @Column()
  sku!: string;

  @Column('int')
  quantity!: number;

  @Column('decimal', { precision: 12, scale: 2 })
  unitPrice!: string;

  @Column('varchar')
  status!: OrderStatus;
}
