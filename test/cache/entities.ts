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

  @ManyToOne(() => Team, { onDelete: 'CASCADE', onUpdate: 'CASCADE', eager: true })
  team?: Team;

  @DeleteDateColumn()
  deletedAt?: Date;
}

@Entity('badge')
export class Badge {
  @PrimaryColumn('varchar', { length: 36 })
  id!: string;

  @Column('varchar', { default: '' })
  name!: string;

  @ManyToOne(() => Team)
  team?: Team;
}
