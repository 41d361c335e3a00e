"""Planning which known rows to hold out. `planner.Planner` is the entry for every command.

| Module | Job |
|---|---|
| `automatic` | The split `auto`: folds whose tested rows look like the rows to predict |
| `orders`, `periods` | Whether the rows to predict are later than the known ones, and folds of periods for them |
| `neighbors`, `isolation`, `matching` | Whether they have fewer known neighbors; folds that hide groups or regions |
| `copies`, `likeness` | Whether known rows have copies that the rows to predict lack |
| `weights` | Weights for the differences that remain |
| `wording` | The sentence that says what is held out, and why |
| `blanks`, `placeholders`, `codes` | What the rows to predict lack, and so must not be learned from |
| `splits`, `snowball` | The splits that a user names |
| `columns` | What the modules above need to know of a column |
"""
