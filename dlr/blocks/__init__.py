"""Block types and their compiled products: Xβ, Xᵀr and XᵀWX."""
