import { ApiProperty, PickType } from '@nestjs/swagger';
import { IsInt, Length, Matches, Max, Min } from 'class-validator';
import { IsMoney } from '../is-money.js';

export class CreateProductDto {
  @ApiProperty({ example: 'kettle' })
  @Matches(/^[a-z0-9-]{1,64}$/)
  sku!: string;

  @ApiProperty({ example: 'Electric kettle' })
  @Length(1, 200)
  name!: string;

  @IsMoney('199.00')
  price!: string;

  @ApiProperty({ example: 500 })
  @IsInt()
  @Min(0)
  @Max(1_000_000)
  stock!: number;
}

export class RenameProductDto extends PickType(CreateProductDto, ['name']) {}

export class SkuParams extends PickType(CreateProductDto, ['sku']) {}
