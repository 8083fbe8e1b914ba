from typing import Any

from .._internal.migrations import recipes as migrations


def with_fields(recipe: Any, changes: Any) -> Any:
    return recipe.with_differences(migrations.upgraded_differences(recipe.to_dict(), changes))


def changed_fields(base: Any, recipe: Any) -> Any:
    return ({"name": recipe.name} if recipe.name != base.name else {}) | recipe.differences(base)
