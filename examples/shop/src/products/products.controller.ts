import { Body, Controller, Get, HttpCode, HttpStatus, Param, Patch, Post } from '@nestjs/common';
import { CreateProductDto, RenameProductDto, SkuParams } from './product.dto.js';
import type { Product } from './product.entity.js';
import { ProductsService } from './products.service.js';

/** Anyone may add and rename products here. In a real shop, guard those two routes for staff. */
@Controller('products')
export class ProductsController {
  constructor(private readonly products: ProductsService) {}

  @Post()
  create(@Body() dto: CreateProductDto): Promise<void> {
    return this.products.create(dto);
  }

  @Get(':sku')
  view(@Param() { sku }: SkuParams): Promise<Product> {
    return this.products.view(sku);
  }

  @Patch(':sku')
  @HttpCode(HttpStatus.NO_CONTENT)
  rename(@Param() { sku }: SkuParams, @Body() { name }: RenameProductDto): Promise<void> {
    return this.products.rename(sku, name);
  }
}
