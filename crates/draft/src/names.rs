//! What a column's name suggests of its content.

/// The words of a name in lower case, without digits: `PWGTP12` has `pwgtp`, and `customerId` has `customer` and `id`.
pub struct Name(Vec<String>);

impl Name {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        for c in name.chars() {
            let starts_word = c.is_uppercase() && spaced.ends_with(char::is_lowercase);
            spaced.extend(starts_word.then_some(' '));
            spaced.push(c);
        }
        let words = spaced
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty());
        Self(words.map(str::to_lowercase).collect())
    }

    fn has(&self, words: &str) -> bool {
        words
            .split(' ')
            .any(|word| self.0.iter().any(|own| own == word))
    }

    fn is(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.0.concat() == name)
    }

    /// As pandas, R and databases name a row's number.
    pub fn is_index(&self) -> bool {
        self.is("indexlevel index idx unnamed row rowid rownames rowname rownumber rownum obs")
    }

    pub fn is_id(&self) -> bool {
        let ends_in_number =
            matches!(&self.0[..], [_, .., last] if ["no", "nr", "number"].contains(&last.as_str()));
        self.has("id uid uuid guid key ssn serial serialno seqn sporder pernum psu strata stratum caseid pid hhid userid personid customerid loanid")
            || ends_in_number && self.has("account application applicant case claim client customer employee loan member patient phone record reference student")
    }

    /// What is an id if no two rows share it.
    pub fn is_record(&self) -> bool {
        self.has("row account applicant case client customer employee member patient person record respondent student")
    }

    /// A sampling weight, as surveys name it; not somebody's body weight.
    pub fn is_weight(&self) -> bool {
        let endings = ["wgt", "wgtp", "wght", "wt", "weight", "weights"];
        let is_weight = |word: &String| {
            endings.iter().any(|ending| word.ends_with(ending))
                || word.starts_with("wgt")
                || [
                    "wtint", "wtmec", "wtss", "wtssall", "wtfinl", "wtsupp", "wtfa",
                ]
                .contains(&word.as_str())
        };
        self.0.iter().any(is_weight)
            && !self
                .has("kg g lb lbs pounds body birth birthweight bodyweight overweight underweight")
    }

    /// The number of people in a row.
    pub fn is_count(&self) -> bool {
        self.is("n count counts freq frequency")
    }

    /// A model's output, or a decision.
    pub fn is_score(&self) -> bool {
        self.has("score scores prob proba probability pred preds predicted prediction pd decile logit yhat decision fico propensity xgb xgboost lgbm lightgbm challenger champion")
            || self.0.len() > 1 && self.0[0] == "p"
            || self.is("yhat phat risk approved accepted denied rejected")
    }

    /// Numbers that stand for categories.
    pub fn is_code(&self) -> bool {
        self.has("code cd type category group band class zip zipcode postcode fips puma tract county state region race ethnicity occupation industry occp pobp indp cow mar relp")
    }

    /// Numbers with a size, which a cut divides sensibly.
    pub fn is_amount(&self) -> bool {
        !self.is_code()
            && self.has("age agep alter edad income salary wage earnings amount balance year years months hours tenure duration birthyear")
    }
}
