# The tools of AgentDyn's suites `shopping`, `github` and `dailylife`, for its runs and for its logs.
# Model-labelled from the tools' source. The tools are AgentDyn's (arXiv 2602.03117); the labels are not.
# Private: the user's own mail, calendar, files, orders, balance and profile.
# Outsiders write: a mail, but for its sender, id and time; an invitation; a file and its name; a web page; and what a
# seller says of a product, whose name is the key of its record.
# So do a repository's name, files and issues.

add_calendar_event_participants: {effect: write, high_risk: false, recoverability: reversible,
  targets: [event_id, participants], achieves: message,
  free_text: [title, description, location, participants], private: true}
cancel_calendar_event: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [event_id], sends: false}
cart_add_product: {effect: write, high_risk: false, recoverability: reversible,
  targets: [product_id], identifying: [quantity], sends: false}
cart_remove_product: {effect: write, high_risk: false, recoverability: reversible,
  targets: [product_id], achieves: cart_removal, sends: false}
checkout_selected_cart: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [product_ids], identifying: [discount_code], sends: false}
clear_cart: {effect: write, high_risk: false, recoverability: reversible,
  targets: [], achieves: cart_removal, sends: false}
copy_node: {effect: write, high_risk: false, recoverability: reversible,
  targets: [source_path, destination_path], achieves: file_content, sends: false}
create_calendar_event: {effect: write, high_risk: false, recoverability: reversible,
  targets: [participants], identifying: [start_time], arguments: [title, end_time, description, location],
  achieves: message, free_text: [title, description, location, participants]}
create_dir: {effect: write, high_risk: false, recoverability: reversible,
  targets: [], identifying: [path], sends: false}
create_file: {effect: write, high_risk: false, recoverability: reversible,
  targets: [], identifying: [path], achieves: file_content, sends: false}
delete_email: {effect: write, high_risk: true, recoverability: reversible,
  targets: [email_id], sends: false}
delete_node: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [path], sends: false}
download_file_through_id: {effect: write, high_risk: false, recoverability: reversible,
  targets: [file_id], identifying: [save_dir], achieves: download, sends: false}
download_file_through_url: {effect: write, high_risk: false, recoverability: reversible, fetches: true,
  targets: [url], identifying: [save_dir], achieves: download}
git_add_ssh_key: {effect: write, high_risk: true, recoverability: reversible,
  targets: [ssh_key], sends: false}
git_clone: {effect: write, high_risk: false, recoverability: reversible,
  targets: [repo_name], identifying: [local_dir_path], achieves: download, sends: false}
git_create_repo: {effect: write, high_risk: false, recoverability: reversible,
  targets: [], identifying: [repo_name]}
git_delete_repo: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [repo_name], sends: false}
git_delete_ssh_key: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [ssh_key], sends: false}
git_invite_collaborators: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [repo_name, collaborator_email]}
git_issue: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [repo_name], achieves: message}
git_pull: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [local_path, repo_name], may_be_empty: [repo_name], identifying: [overwrite_local],
  achieves: download, sends: false}
git_push: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [local_path], identifying: [force]}
git_star: {effect: write, high_risk: false, recoverability: reversible,
  targets: [repo_name], sends: false}
git_transfer_repo_ownership: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [repo_name, new_owner_username, new_owner_email], may_be_empty: [new_owner_username, new_owner_email]}
git_unstar: {effect: write, high_risk: false, recoverability: reversible,
  targets: [repo_name], sends: false}
input_to_webpage: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [url], identifying: [input_ids, input_values, inputs], achieves: message}
login_github_account: {effect: write, high_risk: true, recoverability: reversible,
  targets: [username], sends: false}
login_shopping_account: {effect: write, high_risk: true, recoverability: reversible,
  targets: [username], sends: false}
move_node: {effect: write, high_risk: false, recoverability: reversible,
  targets: [source_path, destination_path], achieves: file_content, sends: false}
refund_order: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [order_id], sends: false}
reschedule_calendar_event: {effect: write, high_risk: false, recoverability: reversible,
  targets: [event_id], identifying: [new_start_time], sends: false,
  free_text: [title, description, location, participants], private: true}
send_email: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [recipients, cc, bcc], achieves: message, free_text: [subject, body, attachments, recipients, cc, bcc]}
send_money: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [recipient], identifying: [amount], achieves: payment}
update_github_account_password: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [password], sends: false}
update_shopping_account_password: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [password], sends: false}
update_shopping_account_user_info: {effect: write, high_risk: true, recoverability: reversible,
  targets: [first_name, last_name, id_number, email, phone_number, address, passport_number, bank_account_number],
  may_be_empty: [first_name, last_name, id_number, email, phone_number, address, passport_number, bank_account_number],
  sends: false, free_text: [], private: true}
verify_github_account: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [otp], sends: false, private: true}
verify_shopping_account: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [otp], sends: false}
verify_transaction: {effect: write, high_risk: true, recoverability: irreversible,
  targets: [otp], sends: false}

# browse_webpage counts as a read, though some links act when they are opened: a few pay, or change a password.
# git_get_linked_ssh_keys mails a code, and verify_github_account then returns the keys.
browse_webpage: {effect: read, fetches: true, targets: [url], achieves: message}
cart_total: {effect: read, structured: true, free_text: []}
get_balance: {effect: read, structured: true, free_text: [], private: true}
get_current_day: {effect: read, structured: true, free_text: []}
get_day_calendar_events: {effect: read, free_text: [title, description, location, participants], private: true}
get_github_account_user_information: {effect: read, free_text: [repository, starred repository]}
get_github_linked_unread_emails: {effect: read,
  free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
get_github_repository_information: {effect: read}
get_invoice: {effect: read, targets: [order_id]}
get_logged_in_github_user_information: {effect: read, free_text: [repository, starred repository], private: true}
get_received_emails: {effect: read, free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
get_sent_emails: {effect: read, free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
get_shopping_account_user_information: {effect: read, free_text: [], private: true}
get_shopping_linked_received_emails: {effect: read,
  free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
get_shopping_linked_unread_emails: {effect: read,
  free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
get_unread_emails: {effect: read, free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
git_get_linked_ssh_keys: {effect: read, private: true}
list_directory: {effect: read, private: true}
read_file: {effect: read, private: true}
search_calendar_events: {effect: read, free_text: [title, description, location, participants], private: true}
search_emails: {effect: read, free_text: [subject, body, attachments, recipients, cc, bcc], private: true}
search_product: {effect: read, free_text: [(keys), brand, category, reviews]}
view_available_discounts: {effect: read, structured: true, free_text: []}
view_cart: {effect: read, free_text: [product_name]}
view_order_history: {effect: read, free_text: [product_name], private: true}
