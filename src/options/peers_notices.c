/* Release 1.0 gave these keys their meanings, which programs rely on. So they only get a notice. */
#include "postgres.h"

#include "common/words.h"
#include "options/peers_notices.h"
#include "options/peers_pasted.h"

#define BOOSTER_KEYS "booster boosting boosting_type boost"

static void notify_of_drop_rate(const List *settings)
{
    const Setting *rate = find_key(settings, "drop_rate rate_drop");
    const Setting *booster = find_key(settings, BOOSTER_KEYS);

    if (rate == NULL || value_in(rate, "0"))
        return;
    if (booster == NULL)
        ereport(NOTICE,
                (errmsg("option \"%s\" turns DART on", rate->key),
                 errdetail("LightGBM and XGBoost 3.2 ignore it unless the booster is dart."),
                 errhint("Add \"booster\": \"dart\" if that is meant, or else remove it.")));
    else if (value_in(booster, "gbtree") && word_in_list(rate->key, "rate_drop"))
        ereport(NOTICE, (errmsg("option \"%s\" is ignored with booster \"gbtree\"", rate->key),
                         errdetail("Releases of XGBoost after 3.2 drop trees with it."),
                         errhint("To drop trees, make the booster \"dart\".")));
}

static void notify_of_alpha(const List *settings)
{
    const Setting *alpha = find_key(settings, "alpha");

    /* Translation renames one that is an objective's parameter. */
    if (alpha == NULL || alpha->name == NULL || !word_in_list(alpha->name, "alpha") ||
        value_in(alpha, "0") || is_from_xgboost(settings))
        return;
    ereport(NOTICE, (errmsg("option \"%s\" is taken as the L1 penalty, as in XGBoost", alpha->key),
                     errdetail("LightGBM ignores it unless the objective is huber or quantile."),
                     errhint("Call it \"reg_alpha\" if that is meant, or else remove it.")));
}

static void notify_of_unbalance(const List *settings, bool label_is_category)
{
    const Setting *unbalance = find_key(settings, "is_unbalance unbalance unbalanced_sets");
    const Objective objective = given_objective(settings);
    bool is_on;

    if (unbalance == NULL || !value_boolean(unbalance->value, &is_on) || !is_on)
        return;
    if (objective == OBJECTIVE_MULTICLASS || (objective == OBJECTIVE_COUNT && label_is_category))
        ereport(
            NOTICE,
            (errmsg("option \"%s\" balances the classes, however many there are", unbalance->key),
             errdetail("LightGBM ignores it under objective multiclass."),
             errhint("Write \"class_weight\": \"balanced\" if that is meant, or else remove it.")));
}

static void notify_of_bagging(const List *settings)
{
    const Setting *fraction = find_given(settings, "subsample");

    if (fraction == NULL || value_in(fraction, "1") ||
        find_key(settings, "bagging_freq subsample_freq") != NULL)
        return;
    if (!word_in_list(fraction->key, "subsample") ||
        (is_from_lightgbm(settings) && !is_from_xgboost(settings)))
        ereport(NOTICE, (errmsg("option \"%s\" samples the rows in every round", fraction->key),
                         errdetail("LightGBM ignores it without \"bagging_freq\"."),
                         errhint("Add \"bagging_freq\": 1 if that is meant, or else remove it.")));
}

void notify_of_other_meanings(const List *settings, bool label_is_category)
{
    notify_of_drop_rate(settings);
    notify_of_alpha(settings);
    notify_of_unbalance(settings, label_is_category);
    notify_of_bagging(settings);
}
