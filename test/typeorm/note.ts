import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('note')
export class Note {
  @PrimaryColumn('int')
  id!: number;

  @Column('varchar', { default: '' })
  text!: string;
}
