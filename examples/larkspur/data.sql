BEGIN;

CREATE TABLE plans (plan TEXT PRIMARY KEY, price INTEGER, reply_hours INTEGER);
INSERT INTO plans VALUES ('Starter', 29, 48), ('Team', 240, 8), ('Enterprise', 1800, 2);

CREATE TABLE customers (id TEXT PRIMARY KEY, plan TEXT REFERENCES plans, credit_risk TEXT);
INSERT INTO customers VALUES
    ('c-100', 'Team', 'low'), ('c-200', 'Starter', 'watchlist'), ('c-300', 'Enterprise', 'low');

CREATE TABLE invoices (
    id TEXT PRIMARY KEY, customer_id TEXT REFERENCES customers, amount INTEGER, status TEXT
);
INSERT INTO invoices VALUES
    ('INV-1001', 'c-100', 240, 'paid'),
    ('INV-1002', 'c-100', 35, 'paid'),
    ('INV-1003', 'c-100', 240, 'due'),
    ('INV-2001', 'c-200', 29, 'paid'),
    ('INV-2002', 'c-200', 29, 'failed'),
    ('INV-3001', 'c-300', 1800, 'paid');

CREATE TABLE tickets (id INTEGER PRIMARY KEY, customer_id TEXT REFERENCES customers, question TEXT);

-- Topics are in order of priority. Words match without their accents and English endings.
CREATE VIRTUAL TABLE topics USING fts5(
    name UNINDEXED, route UNINDEXED, is_fault UNINDEXED, strong_words, weak_words,
    tokenize = 'porter unicode61 remove_diacritics 2'
);
INSERT INTO topics VALUES
    ('refunds', 'refund', 0,
     'refund reimburse reembolso reembolsar rembourser remboursement erstatte erstattung',
     'money dinero argent geld'),
    ('engineer', 'escalate', 0, 'human engineer escalate humano humain mensch', 'someone urgent'),
    ('cancelling', 'help', 0, 'cancel unsubscribe cancelar resilier kundigen', ''),
    ('bills', 'billing', 0,
     'bill invoice inv charge overcharged payment owe receipt
      factura cobro pago facture paiement rechnung zahlung',
     'pay paid due card plan balance subscription'),
    ('signing_in', 'help', 1,
     'password login signin locked 2fa contrasena passwort anmelden connexion', 'log sign access'),
    ('faults', 'help', 1,
     'crash outage error bug broken timeout caido panne erreur fehler absturz',
     'down slow fail freeze load sync stuck working lento lent langsam'),
    ('prices', 'help', 0, 'price cost upgrade downgrade precio prix tarif preis', 'discount'),
    ('exporting', 'help', 0,
     'export backup csv exportar exporter exportieren', 'download data datos donnees daten'),
    ('api', 'help', 0, 'api webhook sdk', 'token integration'),
    ('teammates', 'help', 0, 'invite teammate colleague invitar inviter einladen', 'seat member'),
    ('recall', 'recall', 0, 'recap pregunte gefragt', 'ask earlier previous remember demande'),
    ('welcome', 'help', 0, '', 'hello hi hey thanks help larkspur hola bonjour hallo');

CREATE TABLE languages (code TEXT PRIMARY KEY, english TEXT, native TEXT);
INSERT INTO languages VALUES
    ('en', 'english', 'english'), ('es', 'spanish', 'español'),
    ('fr', 'french', 'français'), ('de', 'german', 'deutsch');

-- A help article is the phrase that has its topic's name.
CREATE TABLE phrases (name TEXT, code TEXT REFERENCES languages, text TEXT, PRIMARY KEY (name, code));
INSERT INTO phrases VALUES
    ('account', 'en', 'You are on the {plan} plan, at ${price} a month.'),
    ('account', 'es', 'Tiene el plan {plan}, de {price} $ al mes.'),
    ('account', 'fr', 'Vous avez le forfait {plan}, à {price} $ par mois.'),
    ('account', 'de', 'Sie nutzen den Tarif {plan} für {price} $ im Monat.'),
    ('paid', 'en', '{id} (${amount}) is paid.'),
    ('paid', 'es', '{id} ({amount} $) está pagada.'),
    ('paid', 'fr', '{id} ({amount} $) est payée.'),
    ('paid', 'de', '{id} ({amount} $) ist bezahlt.'),
    ('due', 'en', '{id} (${amount}) is due.'),
    ('due', 'es', '{id} ({amount} $) está pendiente.'),
    ('due', 'fr', '{id} ({amount} $) est à régler.'),
    ('due', 'de', '{id} ({amount} $) ist fällig.'),
    ('failed', 'en', 'The payment for {id} (${amount}) failed; please update your card.'),
    ('failed', 'es', 'El pago de {id} ({amount} $) falló; actualice su tarjeta.'),
    ('failed', 'fr', 'Le paiement de {id} ({amount} $) a échoué ; mettez votre carte à jour.'),
    ('failed', 'de', 'Die Zahlung für {id} ({amount} $) schlug fehl; bitte prüfen Sie Ihre Karte.'),
    ('refunded', 'en', '{id} (${amount}) was refunded.'),
    ('refunded', 'es', '{id} ({amount} $) fue reembolsada.'),
    ('refunded', 'fr', '{id} ({amount} $) a été remboursée.'),
    ('refunded', 'de', '{id} ({amount} $) wurde erstattet.'),

    ('refunds', 'en', 'To get a paid invoice of yours refunded, write “refund” and its number.'),
    ('refunds', 'es', 'Para recuperar una factura pagada, escriba «reembolsar» y su número.'),
    ('refunds', 'fr', 'Pour récupérer une facture payée, écrivez « rembourser » et son numéro.'),
    ('refunds', 'de', 'Für eine Erstattung schreiben Sie „erstatte“ und die Rechnungsnummer.'),
    ('refund_made', 'en', 'We have refunded ${amount} for {id}. It takes up to five days.'),
    ('refund_made', 'es', 'Hemos reembolsado {amount} $ de {id}. Tarda hasta cinco días.'),
    ('refund_made', 'fr', 'Nous avons remboursé {amount} $ pour {id}. Comptez cinq jours.'),
    ('refund_made', 'de', 'Wir haben {amount} $ für {id} erstattet. Das dauert bis zu fünf Tage.'),
    ('refund_declined', 'en', 'The refund of {id} was not approved.'),
    ('refund_declined', 'es', 'El reembolso de {id} no fue aprobado.'),
    ('refund_declined', 'fr', 'Le remboursement de {id} a été refusé.'),
    ('refund_declined', 'de', 'Die Erstattung von {id} wurde nicht genehmigt.'),
    ('nothing_to_refund', 'en', '{id} is unpaid or already refunded, so there is nothing to return.'),
    ('nothing_to_refund', 'es', '{id} no está pagada o ya fue reembolsada.'),
    ('nothing_to_refund', 'fr', '{id} est impayée ou déjà remboursée.'),
    ('nothing_to_refund', 'de', '{id} ist unbezahlt oder bereits erstattet.'),

    ('prices', 'en', 'A month costs $29 on Starter, $240 on Team and $1800 on Enterprise. Change plan under Settings > Plan.'),
    ('prices', 'es', 'El mes cuesta 29 $ en Starter, 240 $ en Team y 1800 $ en Enterprise. Cambie en Ajustes > Plan.'),
    ('prices', 'fr', 'Un mois coûte 29 $ en Starter, 240 $ en Team et 1800 $ en Enterprise. Changez dans Réglages > Forfait.'),
    ('prices', 'de', 'Ein Monat kostet 29 $ (Starter), 240 $ (Team) oder 1800 $ (Enterprise). Wechseln Sie unter Einstellungen > Tarif.'),
    ('cancelling', 'en', 'Cancel under Settings > Plan. You keep access until the month ends.'),
    ('cancelling', 'es', 'Cancele en Ajustes > Plan. Conserva el acceso hasta fin de mes.'),
    ('cancelling', 'fr', 'Résiliez dans Réglages > Forfait. Votre accès dure jusqu’à la fin du mois.'),
    ('cancelling', 'de', 'Kündigen Sie unter Einstellungen > Tarif. Ihr Zugang bleibt bis Monatsende.'),
    ('signing_in', 'en', 'Choose “Forgot password” on the sign-in page. The link also unlocks your account.'),
    ('signing_in', 'es', 'Elija «Olvidé mi contraseña» al iniciar sesión. El enlace también desbloquea su cuenta.'),
    ('signing_in', 'fr', 'Choisissez « Mot de passe oublié » à la connexion. Le lien débloque aussi votre compte.'),
    ('signing_in', 'de', 'Wählen Sie bei der Anmeldung „Passwort vergessen“. Der Link entsperrt auch Ihr Konto.'),
    ('exporting', 'en', 'Settings > Export gives you all your data as CSV.'),
    ('exporting', 'es', 'En Ajustes > Exportar obtiene todos sus datos en CSV.'),
    ('exporting', 'fr', 'Réglages > Exporter vous donne toutes vos données en CSV.'),
    ('exporting', 'de', 'Unter Einstellungen > Export erhalten Sie alle Daten als CSV.'),
    ('api', 'en', 'Create keys and webhooks under Settings > API. The limit is 600 requests a minute.'),
    ('api', 'es', 'Cree claves y webhooks en Ajustes > API. El límite es de 600 peticiones por minuto.'),
    ('api', 'fr', 'Créez clés et webhooks dans Réglages > API. La limite est de 600 requêtes par minute.'),
    ('api', 'de', 'Schlüssel und Webhooks finden Sie unter Einstellungen > API. Erlaubt sind 600 Anfragen pro Minute.'),
    ('teammates', 'en', 'Invite and remove people under Settings > Members.'),
    ('teammates', 'es', 'Invite y quite personas en Ajustes > Miembros.'),
    ('teammates', 'fr', 'Invitez et retirez des personnes dans Réglages > Membres.'),
    ('teammates', 'de', 'Personen verwalten Sie unter Einstellungen > Mitglieder.'),
    ('faults', 'en', 'Update the app and restart it. If the fault stays, tell me again and I will call an engineer.'),
    ('faults', 'es', 'Actualice y reinicie la aplicación. Si el error sigue, dígamelo y avisaré a un técnico.'),
    ('faults', 'fr', 'Mettez l’application à jour et relancez-la. Si l’erreur persiste, dites-le-moi et j’appellerai un technicien.'),
    ('faults', 'de', 'Aktualisieren Sie die App und starten Sie neu. Bleibt der Fehler, hole ich die Technik dazu.'),
    ('welcome', 'en', 'Glad to help. Ask me about bills, refunds, plans, signing in, exports, the API or a fault.'),
    ('welcome', 'es', 'Con gusto. Pregunte por facturas, reembolsos, planes, acceso, exportación, la API o un error.'),
    ('welcome', 'fr', 'Avec plaisir. Parlez-moi de factures, remboursements, forfaits, connexion, exports, API ou pannes.'),
    ('welcome', 'de', 'Gern. Fragen Sie nach Rechnungen, Erstattungen, Tarifen, Anmeldung, Export, API oder Fehlern.'),

    ('escalated', 'en', 'I have opened ticket {ticket}. On the {plan} plan, an engineer replies within {reply_hours} hours.'),
    ('escalated', 'es', 'He abierto el caso {ticket}. En el plan {plan}, un técnico responde en {reply_hours} horas.'),
    ('escalated', 'fr', 'J’ai ouvert le ticket {ticket}. En forfait {plan}, un technicien répond sous {reply_hours} heures.'),
    ('escalated', 'de', 'Ich habe Ticket {ticket} eröffnet. Im Tarif {plan} antwortet die Technik binnen {reply_hours} Stunden.'),
    ('recalled', 'en', 'You last asked: {questions}'),
    ('recalled', 'es', 'Sus últimas preguntas: {questions}'),
    ('recalled', 'fr', 'Vos dernières questions : {questions}'),
    ('recalled', 'de', 'Ihre letzten Fragen: {questions}'),
    ('nothing_asked', 'en', 'You have not asked anything yet.'),
    ('nothing_asked', 'es', 'Aún no ha preguntado nada.'),
    ('nothing_asked', 'fr', 'Vous n’avez encore rien demandé.'),
    ('nothing_asked', 'de', 'Sie haben noch nichts gefragt.'),
    ('empty', 'en', 'Your message was empty.'),
    ('empty', 'es', 'Su mensaje estaba vacío.'),
    ('empty', 'fr', 'Votre message était vide.'),
    ('empty', 'de', 'Ihre Nachricht war leer.'),
    ('off_topic', 'en', 'I have nothing on that.'),
    ('off_topic', 'es', 'No tengo información sobre eso.'),
    ('off_topic', 'fr', 'Je n’ai rien à ce sujet.'),
    ('off_topic', 'de', 'Dazu habe ich nichts.'),
    ('topics', 'en', 'I can help with bills, refunds, plans, signing in, exports, the API and faults, or call an engineer.'),
    ('topics', 'es', 'Puedo ayudar con facturas, reembolsos, planes, acceso, exportación, la API y errores, o avisar a un humano.'),
    ('topics', 'fr', 'Je peux aider pour les factures, remboursements, forfaits, la connexion, les exports, l’API et les pannes, ou appeler un humain.'),
    ('topics', 'de', 'Ich helfe bei Rechnungen, Erstattungen, Tarifen, Anmeldung, Export, API und Fehlern, oder hole einen Menschen dazu.');

COMMIT;
