import { Column, DeleteDateColumn, Entity, ManyToOne, PrimaryColumn, PrimaryGeneratedColumn } from 'typeorm';

@Entity('team')
export class Team {
  @PrimaryColumn('varchar')
  code!: string;

  @Column('varchar', { default: '' })
  name!: string;
}

@Entity('member')
export class Member {
  @PrimaryGeneratedColumn()
  id!: number;

  @Column('varchar', { default: '' })
  name!: string;

  @Column('int', { default: 0 })
  score!: number;

  @ManyToOne(() => Team, { onDelete: 'CASCADE', eager: true })
  team?: Team;

  @DeleteDateColumn()
  deletedAt?: Date;
}
