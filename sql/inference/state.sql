-- What neighbors see: each known label with weight 1, and each guess with the weight of its trust.
-- One row per target row.
select position, class, c0 from {labels}
union all
select position, class, {trust} from {guesses}
