import { ApiProperty } from '@nestjs/swagger';
import { Length } from 'class-validator';
import { IsMoney } from '../is-money.js';

export class CreateUserDto {
  @ApiProperty({ example: 'First customer' })
  @Length(1, 100)
  name!: string;

  @IsMoney('1000.00')
  creditLimit!: string;
}
