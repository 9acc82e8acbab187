import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity('users')
export class User {
  @PrimaryGeneratedColumn()
  id!: number;

  @Column()
  name!: string;

  /** The most that this user's unpaid orders may add up to. */
  @Column('decimal', { precision: 12, scale: 2 })
  creditLimit!: string;
}
