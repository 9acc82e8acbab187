import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('products')
export class Product {
  @PrimaryColumn()
  sku!: string;

  @Column()
  name!: string;

  @Column('decimal', { precision: 12, scale: 2 })
  price!: string;

  /** Units for sale. The inventory writes it. */
  @Column({ type: 'int', update: false })
  stock!: number;

  /** The view counter writes it, so `ORDER BY views` works. */
  @Column({ type: 'int', default: 0, update: false })
  views!: number;
}
