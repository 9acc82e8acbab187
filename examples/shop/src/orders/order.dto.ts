import { ApiProperty } from '@nestjs/swagger';
import { IsInt, IsUUID, Matches, Max, Min } from 'class-validator';
import { SkuParams } from '../products/product.dto.js';

export class PlaceOrderDto extends SkuParams {
  @ApiProperty({ format: 'uuid', description: 'New for each order. Send it again to retry safely.' })
  @IsUUID()
  requestId!: string;

  @ApiProperty({ example: 1 })
  @IsInt()
  @Min(1)
  @Max(100)
  quantity!: number;
}

export class OrderParams {
  @ApiProperty()
  @Matches(/^ORD\d{1,20}$/)
  number!: string;
}
